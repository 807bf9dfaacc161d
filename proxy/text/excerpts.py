"""Quoting the best passages in their original order, within a number of tokens."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from proxy.core.model import Tokenizer
from proxy.text.index import Index
from proxy.text.lexicon import Numbers
from proxy.text.reading import Passage

Label = Callable[[int], tuple[int, str]]
"""The position and the role of an index's source."""

_GAP = " …\n"
_USUAL_LABEL_TOKENS = 3


class Excerpts(NamedTuple):
    text: str
    tokens: int
    """At least the size of `text`, added up from counts that the index already has."""
    chosen: Sequence[int]


def excerpts(
    index: Index, order: Numbers, room: int, tokenizer: Tokenizer, label: Label | None = None
) -> Excerpts:
    """As long a start of `order` as fits. With no `label`, passages are named by section only."""
    sizes = index.traits["tokens"][order] + _USUAL_LABEL_TOKENS
    fitting = sizes <= room
    count = int(sizes[fitting].cumsum().searchsorted(room, "right"))
    best: list[int] = order[fitting][:count].tolist()
    while best:
        chosen = sorted(best)
        passages = [index.passages[at] for at in chosen]
        joints = [_joint(*pair, label) for pair in zip([None, *passages], passages, strict=False)]
        ending = "" if passages[-1].last else _GAP
        tokens = tokenizer.count("".join(joints) + ending) + sum(map(_size, joints, passages))
        if tokens <= room:
            text = "".join([joint + p.text for joint, p in zip(joints, passages, strict=True)])
            return Excerpts((text + ending).rstrip("\n"), tokens, chosen)
        # Labels cost more than usual. Give up passages in proportion, each with its share of them.
        scale = tokens / sum(passage.tokens for passage in passages)
        excess = float(tokens - room)
        while best and excess > 0:
            excess -= index.passages[best.pop()].tokens * scale
    return Excerpts("", 0, ())


def _size(joint: str, passage: Passage) -> int:
    """Where two texts meet at no token boundary, together they may take a token more."""
    uneven = joint[:1] == "\n" if joint else passage.text[0] != " " and not passage.text.isascii()
    return passage.tokens + uneven


def _joint(before: Passage | None, passage: Passage, label: Label | None) -> str:
    """What stands between two quoted passages: a mark for the gap, a date and a label."""
    same_message = before is not None and before.source == passage.source
    follows = same_message and before is not None and before.stop == passage.start
    if before is None or before.last:
        joint = ""
    elif not follows:
        joint = _GAP
    elif before.section == passage.section:
        return ""
    else:
        joint = "" if before.text.endswith("\n") else "\n"

    if label and passage.date and not passage.stamp and passage.date != (before and before.date):
        joint += f"[{passage.date.text}]\n"
    names = []
    if label and not same_message:
        position, role = label(passage.source)
        is_next = before is not None and before.source + 1 == passage.source
        names.append(role if is_next else f"#{position} {role}")
        if passage.speaker and passage.speaker not in passage.text[:100].lower():
            names.append(f"({passage.speaker})")
    if passage.section and not (same_message and before and before.section == passage.section):
        if label and not (same_message and before and before.section):
            names.append(f"document {passage.document}")
        names.append(f"§{passage.section}")
        if passage.title and passage.title.rstrip("…") not in passage.text[:200]:
            names.append(passage.title)
    if names:
        joint += " ".join(names) + ":" + (_GAP if passage.start and not same_message else "\n")
    repeats_columns = same_message and before and before.columns == passage.columns
    return joint + ("" if follows or repeats_columns else passage.columns)
