"""Differences: between a request and its prompt, and between two prompts."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

import msgspec

from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest
from proxy.core.plan import Decision, Edit, Plan
from proxy.core.transcript import full_text
from proxy.review.billing import identities
from proxy.review.case import Case, Verdict, gist

_AROUND = 50


class Change(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Messages that share a fate, or text that the plan added. Positions count from 1."""

    fate: str
    reason: str
    first: int
    last: int
    """For added text, both are the message that follows it."""
    tokens: int
    section: str = ""
    text: str = ""
    """What was added, or what is left of a shortened message."""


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


def changes(case: Case) -> list[Change]:
    """The request from top to bottom, with added text where it went."""
    found = []
    for insert in case.plan.inserts:
        host = _host(case.plan, insert) + 1
        found.append(
            Change(
                fate="added",
                reason=insert.reason,
                first=host,
                last=host,
                tokens=insert.tokens,
                section=insert.section,
                text=insert.parts[0],
            )
        )
    for start, stop, verdict in case.runs():
        found.append(
            Change(
                fate=verdict.fate,
                reason=_reason(verdict),
                first=start + 1,
                last=stop,
                tokens=case.received.size(start, stop),
                text="\n".join(case.plan.parts(start)) if verdict.fate == "shortened" else "",
            )
        )
    return sorted(found, key=lambda change: change.first)


def _reason(verdict: Verdict) -> str:
    if verdict.fate not in ("recalled", "summarised") or not verdict.carrier:
        return verdict.reason
    carried = "quoted in" if verdict.fate == "recalled" else "covered by"
    return f"{carried} the {verdict.carrier.section}: {verdict.carrier.reason}"


def _host(plan: Plan, insert: Decision) -> int:
    """The message that an insert stands before."""
    place = insert.place or "opening"
    return plan.host(place) + 1 if place in ("system", "task") else plan.host(place)


def divergence(first: Case, second: Case) -> Divergence:
    one, two = _prompt(first), _prompt(second)
    names = identities(one), identities(two)
    shared = _in_common(*names)
    excerpts = None
    if reason := _ahead_of_messages(first, second):
        shared, changed_at = 0, 0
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
        hunks=list(_hunks(one, two, SequenceMatcher(None, *names))),
    )


def _prompt(case: Case) -> Conversation:
    if case.sent is None:
        raise BadRequest(f"{case.record.id} has no prompt, as {case.unsent_reason}.")
    return case.sent


def _ahead_of_messages(first: Case, second: Case) -> str:
    if first.record.model != second.record.model:
        return f"the model changed from {first.record.model} to {second.record.model}"
    if first.tools != second.tools:
        return "the client changed its tool definitions, which come before every message"
    if first.received.extra != second.received.extra:
        return "the client changed its output schema, which comes before every message"
    return ""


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
    names = identities(one.conversation), identities(two.conversation)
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
            return f"the client changed {subject}"
        if before.before != after.before:
            return _other_insert(one, two, index) + switch
        if before.after != after.after:
            return _other_insert(one, two, index + 1) + switch
        if before.parts != after.parts:
            case, which = (second, "second") if after.parts else (first, "first")
            return f"the {which} plan shortens {subject}: {case.verdicts[index].reason}{switch}"
    return "the requests differ" + switch


def _other_insert(one: Plan, two: Plan, host: int | None) -> str:
    """How the text added before a message differs. With None, that after the system prompt."""
    old, new = (
        {
            i.section: i
            for i in plan.inserts
            if host == (None if i.place == "system" else _host(plan, i))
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


def _in_common(one: Sequence[object], two: Sequence[object]) -> int:
    unlike = (at for at, pair in enumerate(zip(one, two, strict=False)) if pair[0] != pair[1])
    return next(unlike, min(len(one), len(two)))


def _excerpts(one: str, two: str) -> tuple[str, str]:
    at = _in_common(one, two)
    start = max(at - _AROUND, 0)
    gap = "…" if start else ""
    old, new = (gap + gist(text[start:], 3 * _AROUND) for text in (one, two))
    return old, new


def _hunks(one: Conversation, two: Conversation, matcher: "SequenceMatcher[int]") -> Iterator[Hunk]:
    def hunk(side: Literal["both", "first", "second"], start: int, stop: int) -> Hunk:
        prompt = one if side == "first" else two
        return Hunk(side, start + 1, stop, prompt.size(start, stop), gist(full_text(prompt[start])))

    for tag, old_start, old_stop, start, stop in matcher.get_opcodes():
        if tag in ("delete", "replace"):
            yield hunk("first", old_start, old_stop)
        if tag != "delete":
            yield hunk("both" if tag == "equal" else "second", start, stop)
