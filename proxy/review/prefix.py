"""Where one prompt stops repeating another, and why."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

import msgspec

from proxy.archive.prefixes import AHEAD_OF_MESSAGES
from proxy.archive.reader import ArchiveReader
from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest
from proxy.core.plan import Edit, Plan
from proxy.core.sequences import common_start
from proxy.core.transcript import full_text
from proxy.review.billing.bills import ModelNamed, conditions_of
from proxy.review.billing.every_prefix import ahead_of_messages
from proxy.review.billing.reuse import Reuse, reuse
from proxy.review.case import Case, gist
from proxy.review.diff import host_of

_AROUND = 50


class Hunk(msgspec.Struct):
    """Messages that both prompts have, or only one."""

    side: Literal["both", "first", "second"]
    first: int
    last: int
    tokens: int
    opening: str


class Divergence(msgspec.Struct, kw_only=True):
    """Where the second of two prompts stops repeating the first."""

    first: str
    second: str
    shared_messages: int
    shared_tokens: int
    changed_at: int | None
    """The message, from 1. It is 0 for what precedes them all, and None if the prefix held."""
    reason: str
    excerpts: tuple[str, str] | None
    hunks: list[Hunk]
    cache: Reuse


def divergence(
    archive: ArchiveReader, first: Case, second: Case, model_named: ModelNamed
) -> Divergence:
    one, two = _prompt(first), _prompt(second)
    shared = common_start(one.digests, two.digests)
    excerpts = None
    if ahead := _ahead_of_messages(first, second):
        shared, changed_at, (reason, excerpts) = 0, 0, ahead
    elif shared == min(len(one), len(two)):
        changed_at = None
        reason = "the prefix held: " + (
            "the messages are the same"
            if len(one) == len(two)
            else "one prompt is the other with messages added at the end"
        )
    else:
        changed_at, reason = shared + 1, _cause(first, second)
        excerpts = _excerpts(full_text(one[shared]), full_text(two[shared]))
    return Divergence(
        first=first.record.id,
        second=second.record.id,
        shared_messages=shared,
        shared_tokens=0 if changed_at == 0 else two.extra + two.offsets[shared],
        changed_at=changed_at,
        reason=reason,
        excerpts=excerpts,
        hunks=list(_hunks(one, two)),
        cache=reuse(first, second, conditions_of(archive, second.record, model_named)),
    )


def _prompt(case: Case) -> Conversation:
    if case.sent is None:
        raise BadRequest(f"{case.record.id} has no prompt, as {case.unsent_reason}.")
    return case.sent


def _ahead_of_messages(first: Case, second: Case) -> tuple[str, tuple[str, str] | None] | None:
    """A difference that comes before every message: its cause, and excerpts."""
    one, two = first.record, second.record
    if one.model != two.model:
        return f"the model changed from {one.model} to {two.model}", None
    if one.dialect != two.dialect:
        return f"the API changed from {one.dialect} to {two.dialect}", None
    fields = ahead_of_messages(first.sent_request), ahead_of_messages(second.sent_request)
    for name, meaning in AHEAD_OF_MESSAGES.items():
        old, new = (each.get(name, b"(none)").decode() for each in fields)
        if old != new:
            return f"the client changed its {meaning}, ahead of every message", _excerpts(old, new)
    return None


def _cause(first: Case, second: Case) -> str:
    """Walk both plans over the request's messages, up to the first that they treat differently."""
    one, two = (
        Plan.untouched(case.received, case.plan.tokenizer) if case.observed else case.plan
        for case in (first, second)
    )
    modes = first.record.mode, second.record.mode
    switch = f" (the mode changed from {modes[0]} to {modes[1]})" * (modes[0] != modes[1])
    if one.added("system") != two.added("system"):
        return _other_insert(one, two, None) + switch
    edits, kept = (one.edits(), two.edits()), (set(one.kept), set(two.kept))
    names = one.conversation.digests, two.conversation.digests
    for index, (old, new) in enumerate(zip(*names, strict=False)):
        subject = f"message {index + 1} of the request"
        stays = [index in each for each in kept]
        if stays[0] != stays[1]:
            case, which = (second, "second") if stays[0] else (first, "first")
            return f"the {which} plan drops {subject}: {case.verdicts[index].reason}{switch}"
        if not stays[0]:
            continue
        before, after = (each.get(index, Edit()) for each in edits)
        if old != new:
            return f"the client changed {_part_changed(one, two, index)}{subject}"
        if before.before != after.before:
            return _other_insert(one, two, index) + switch
        if before.after != after.after:
            return _other_insert(one, two, index + 1) + switch
        if before != after:
            is_shortened = after.parts or after.hides_pictures
            case, which = (second, "second") if is_shortened else (first, "first")
            return f"the {which} plan shortens {subject}: {case.verdicts[index].reason}{switch}"
    return "the requests differ" + switch


def _part_changed(one: Plan, two: Plan, index: int) -> str:
    """Names a change to a message that its text does not show."""
    old, new = one.conversation[index], two.conversation[index]
    if old.role != new.role or old.text != new.text:
        return ""
    if old.calls != new.calls or old.call_id != new.call_id:
        return "a tool call in "
    if old.media or new.media:
        return f"the {(new.media or old.media)[0]} in "
    return "the thinking, name or layout of "


def _other_insert(one: Plan, two: Plan, host: int | None) -> str:
    """How the text added before a message differs. With None, that after the system prompt."""
    old, new = (
        {
            i.section: i
            for i in plan.inserts
            if host == (None if i.place == "system" else host_of(plan, i))
        }
        for plan in (one, two)
    )
    for section, insert in new.items():
        if section not in old:
            return f"the second plan adds the {section} here: {insert.reason}"
        if insert.parts != old[section].parts:
            return f"the {section} was written anew: {insert.reason}"
    for section, insert in old.items():
        if section not in new:
            moves = ", beside what was then the newest question" * (insert.place == "question")
            return f"only the first prompt has the {section} here{moves}"
    return "the added text changed its order"


def _excerpts(one: str, two: str) -> tuple[str, str] | None:
    if one == two:
        return None
    at = common_start(one, two)
    start = max(at - _AROUND, 0)
    gap = "…" if start else ""
    old, new = (gap + gist(text[start:], 3 * _AROUND) for text in (one, two))
    return old, new


def _hunks(one: Conversation, two: Conversation) -> Iterator[Hunk]:
    def hunk(side: Literal["both", "first", "second"], start: int, stop: int) -> Hunk:
        prompt = one if side == "first" else two
        return Hunk(side, start + 1, stop, prompt.size(start, stop), gist(full_text(prompt[start])))

    matcher = SequenceMatcher(None, one.digests, two.digests)
    for tag, old_start, old_stop, start, stop in matcher.get_opcodes():
        if tag in ("delete", "replace"):
            yield hunk("first", old_start, old_stop)
        if tag != "delete":
            yield hunk("both" if tag == "equal" else "second", start, stop)
