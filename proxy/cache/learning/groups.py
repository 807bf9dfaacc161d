"""Finding the group that a new question belongs to: neighbours whose answers agree."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from itertools import takewhile
from typing import NamedTuple, TypeVar

from proxy.cache.learning.agreement import NEAREST, Comparer
from proxy.cache.learning.examples import Neighbour
from proxy.cache.learning.gist import Gist
from proxy.cache.learning.wording import Pair, Wording, conflicts, reverses

_SMALLEST_GROUP = 5
_LEAST_LEADING, _FIRM_LEADING = 2, 4
_MOST_TRIED = 3
_GENERIC_SHARE = 0.08
_LEAST_SIMILAR, _VERY_SIMILAR = 0.6, 0.9
_USUAL_SHARE = 0.85
T = TypeVar("T")


class Group(NamedTuple):
    members: list[Neighbour]
    """The one whose answer would be served, then the rest, nearest first."""
    is_firm: bool
    """No question with another answer is about as near."""


def may_have_group(asked: Wording, near: Sequence[Neighbour]) -> bool:
    """A quick test that most questions fail, before any answers are compared."""
    return len(near) >= _SMALLEST_GROUP and near[0].score >= _LEAST_SIMILAR and _knows(near, asked)


def comparer_for(near: Sequence[Neighbour], far: Sequence[Neighbour]) -> Comparer:
    return Comparer([each.gist for each in near], [each.gist for each in far])


def group_of(asked: Wording, near: Sequence[Neighbour], far: Sequence[Neighbour]) -> Group | None:
    """The firmest group that has an answer for the question, and finds nothing new in it."""
    comparer = comparer_for(near, far)
    fitting = [each for each in near[: 2 * NEAREST] if _answer_fits(each, asked, comparer)]
    groups = [_around(each, asked, near, comparer) for each in fitting[:_MOST_TRIED]]
    sound = [group for group in groups if group and _covers(group.members, asked)]
    best = max(sound, key=lambda group: group.is_firm, default=None)
    return best if best and not _is_generic(best.members[0].gist, far, comparer) else None


def agrees(gist: Gist, labels: frozenset[str], other: Neighbour, comparer: Comparer) -> bool:
    verdict = comparer.compare(gist, other.gist)
    return verdict == "same" or (verdict == "unsure" and bool(labels & other.example.labels))


def _answer_fits(stored: Neighbour, asked: Wording, comparer: Comparer) -> bool:
    """Whether its answer could stand under the new question as it is written."""
    theirs, gist = stored.wording, stored.gist
    # What an answer repeats of its own question is what it is about: "For children, give…"
    repeated = gist.repeated & comparer.points(gist)
    # "Is it free?" and "Is there a fee?" may get the same facts, but not the same first word.
    is_polar = gist.says_yes is not None and theirs.subjects != asked.subjects
    return repeated <= asked.subjects and not is_polar and not conflicts(asked, theirs)


def _around(
    served: Neighbour, asked: Wording, near: Sequence[Neighbour], comparer: Comparer
) -> Group | None:
    def is_member(other: Neighbour) -> bool:
        return agrees(served.gist, served.example.labels, other, comparer)

    leading = list(takewhile(is_member, near))
    if len(leading) < _LEAST_LEADING:
        return None
    members = leading + list(filter(is_member, near[len(leading) + 1 :]))
    asked_about = {term for each in members for term in each.wording.subjects}
    # An answer that takes up no word of any of its questions would do for others too.
    if len(members) < _SMALLEST_GROUP or not asked_about & comparer.points(served.gist):
        return None
    is_firm = (
        len(leading) >= _FIRM_LEADING
        or served.score >= _VERY_SIMILAR
        or _stands_apart(asked, near, members)
    )
    return Group([served, *(each for each in members if each is not served)], is_firm)


def _stands_apart(asked: Wording, near: Sequence[Neighbour], members: Sequence[Neighbour]) -> bool:
    """Whether half of the nearest are members, and the question has a word that the others lack."""
    keys = {member.key for member in members}
    others = [each for each in near if each.key not in keys][: 2 * NEAREST]
    theirs = {term for each in others for term in each.wording.subjects}
    held = sum(each.key in keys for each in near[: 2 * NEAREST])
    return held >= NEAREST and not asked.subjects <= theirs


def _is_generic(gist: Gist, far: Sequence[Neighbour], comparer: Comparer) -> bool:
    """Whether the model says the same to unrelated questions."""
    same = sum(comparer.compare(gist, each.gist) == "same" for each in far)
    return same >= max(2, _GENERIC_SHARE * len(far))


def _covers(members: Sequence[Neighbour], asked: Wording) -> bool:
    """Whether the question adds nothing to the group's, and drops nothing that they all have."""
    wordings = [each.wording for each in members]
    if any(reverses(asked, each) for each in wordings[:NEAREST]):
        return False
    return (
        _knows(members, asked)
        and _usual(each.pieces for each in wordings) <= asked.pieces
        and not any(_is_turned(pair, wordings) for pair in asked.order)
    )


def _usual(pieces: Iterable[Set[T]]) -> set[T]:
    every = list(pieces)
    counts = Counter(piece for each in every for piece in each)
    return {piece for piece, count in counts.items() if count >= _USUAL_SHARE * len(every)}


def _is_turned(pair: Pair, wordings: Sequence[Wording]) -> bool:
    """Whether the group has these two words only the other way round: "tabs" before "spaces"."""
    turned = sum(pair[::-1] in each.order for each in wordings)
    return turned >= len(wordings) / 2 and not any(pair in each.order for each in wordings)


def _knows(stored: Sequence[Neighbour], asked: Wording) -> bool:
    new = asked.marks
    return any(not (new := new - each.wording.marks) for each in stored)
