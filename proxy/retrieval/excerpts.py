"""Quoting the best passages in their original order, within a number of tokens."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from proxy.core.model import Tokenizer
from proxy.retrieval.index import Index
from proxy.retrieval.numbering import Numbers
from proxy.retrieval.reading import Passage
from proxy.retrieval.relative_dates import resolved

Label = Callable[[int], tuple[int, str]]
"""The position and the role of an index's source."""

_GAP = " …\n"
_USUAL_LABEL_TOKENS = 4
_MOST_DATES = 4
_START = Passage(-2, 0, 0, last=True)


class Excerpts(NamedTuple):
    """Chosen passages, written out as one text."""

    text: str
    tokens: int
    """At least the size of `text`, added up from counts that the index already has."""
    chosen: list[int]
    passages: list[Passage]


def excerpts(
    index: Index,
    order: Numbers,
    room: int,
    tokenizer: Tokenizer,
    label: Label | None = None,
    aim: int | None = None,
) -> Excerpts:
    """As long a start of `order` as fits in `room`, or as comes to about `aim` if that is less.

    With no `label`, passages are named by their section alone.
    """
    sizes = index.traits["tokens"][order] + _USUAL_LABEL_TOKENS
    fitting = sizes <= room
    count = sizes[fitting].cumsum().searchsorted(room if aim is None else min(aim, room), "right")
    best: list[int] = order[fitting][:count].tolist()
    while best:
        chosen = sorted(best)
        passages = [index.passages[at] for at in chosen]
        with_dates = compress(passages, index.traits["may_date"][chosen].tolist())
        joints, ending = _joints(passages, label, _dates_meant(with_dates, label) if label else {})
        tokens = tokenizer.count("".join(joints) + ending)
        tokens += sum(map(_size, joints, passages, strict=True))
        if tokens <= room:
            text = "".join([joint + p.text for joint, p in zip(joints, passages, strict=True)])
            return Excerpts((text + ending).rstrip("\n"), tokens, chosen, passages)
        # Labels cost more than usual. Give up passages in proportion, each with its share of them.
        scale = tokens / sum(passage.tokens for passage in passages)
        excess = float(tokens - room)
        while best and excess > 0:
            excess -= index.passages[best.pop()].tokens * scale
    return Excerpts("", 0, [], [])


def _joints(
    passages: Sequence[Passage], label: Label | None, notes: Mapping[int, str]
) -> tuple[list[str], str]:
    """What stands before each passage, and after the last. `notes` follow their sources."""

    def ending(passage: Passage) -> str:
        return ("" if passage.last else _GAP) + notes.get(passage.source, "")

    joints, before = [], _START
    for passage in passages:
        if passage.source == before.source:
            joints.append(_joint(before, passage, label))
        else:
            joints.append(ending(before) + _opening(before, passage, label) + passage.columns)
        before = passage
    return joints, ending(before)


def _dates_meant(passages: Iterable[Passage], label: Label) -> dict[int, str]:
    """By source, a line that says when "last week" was. Without it, models repeat the words."""
    notes: dict[int, dict[str, None]] = {}
    for passage in passages:
        # A document was not written on the day that it was sent.
        is_speech = not (passage.document or passage.in_call) and label(passage.source)[1] != "tool"
        if passage.date and is_speech:
            for phrase, meaning in resolved(passage.wording, passage.date):
                notes.setdefault(passage.source, {})[f'"{phrase}" means {meaning}'] = None
    return {at: f"({'; '.join(list(said)[:_MOST_DATES])})\n" for at, said in notes.items()}


def _size(joint: str, passage: Passage) -> int:
    """A passage's tokens, and one more where it meets the text before at no token boundary."""
    if joint:
        uneven = joint.startswith("\n")
    else:
        uneven = not passage.text.startswith(" ") and not passage.text.isascii()
    return passage.tokens + 1 if uneven else passage.tokens


def _joint(before: Passage, passage: Passage, label: Label | None) -> str:
    """What stands between two passages of a message: a mark for the gap, a date and a section."""
    follows = before.stop == passage.start
    if follows and before.section == passage.section:
        return ""
    joint = _GAP
    if follows:
        joint = "" if before.text.endswith("\n") else "\n"
    if label:
        joint += _date_line(before, passage)
    if passage.section and passage.section != before.section:
        joint += _section_name(passage, bool(label) and not before.section) + ":\n"
    if not follows and before.columns != passage.columns:
        joint += passage.columns
    return joint


def _opening(before: Passage, passage: Passage, label: Label | None) -> str:
    """Whose message this is, and which. The position is left out if it is the next one."""
    if not label:
        return _section_name(passage, False) + ":\n"
    position, name = label(passage.source)
    if before.source + 1 != passage.source:
        name = f"#{position} {name}"
    if passage.speaker and passage.speaker not in passage.text[:100].lower():
        name += f" ({passage.speaker})"
    if passage.section:
        name += ", " + _section_name(passage, True)
    return _date_line(before, passage) + name + (":" + _GAP if passage.start else ":\n")


def _date_line(before: Passage, passage: Passage) -> str:
    date = passage.date
    return f"[{date.text}]\n" if date and date != before.date and not passage.stamp else ""


def _section_name(passage: Passage, with_document: bool) -> str:
    name = f"§{passage.section}"
    if with_document:
        name = f"document {passage.document} {name}"
    is_shown = passage.title.rstrip("…") in passage.text[:200]
    return name if is_shown else f"{name} {passage.title}"
