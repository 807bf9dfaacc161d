"""Finding the group that a new question belongs to: neighbours whose answers agree."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from proxy.cache.learning.agreement import NEAREST, Comparer
from proxy.cache.learning.examples import Neighbour
from proxy.cache.learning.gist import Gist
from proxy.cache.learning.wording import Wording, conflicts, reverses

_SMALLEST_GROUP = 5
_LEAST_LEADING, _FIRM_LEADING = 2, 4
_MOST_TRIED = 3
_GENERIC_SHARE = 0.08
_LEAST_SIMILAR, _VERY_SIMILAR = 0.6, 0.9
_USUAL_SHARE = 0.85


class Group(NamedTuple):
    members: list[Neighbour]
    """The one whose answer would be served, then the rest, nearest first."""
    is_firm: bool
    """No question with another answer is as likely to be the one that is meant."""


def may_have_group(asked: Wording, near: Sequence[Neighbour]) -> bool:
    """A quick test that most questions fail, before any answers are compared."""
    return len(near) >= _SMALLEST_GROUP and near[0].score >= _LEAST_SIMILAR and _knows(near, asked)


def comparer_for(near: Sequence[Neighbour], far: Sequence[Neighbour]) -> Comparer:
    return Comparer([each.gist for each in near], [each.gist for each in far])


def group_of(asked: Wording, near: Sequence[Neighbour], far: Sequence[Neighbour]) -> Group | None:
    """The firmest group that has an answer for the question, and finds nothing new in it."""
    comparer = comparer_for(near, far)
    near = [each for each in near if not _is_passed_over(each, comparer)]
    fitting = (each for each in near[: 2 * NEAREST] if _answer_fits(each, asked, comparer))
    best = None
    for served in islice(fitting, _MOST_TRIED):
        group = _around(served, asked, near, comparer)
        if group and _covers(group.members, asked):
            best = group if group.is_firm or not best else best
            if best.is_firm:
                break
    return best if best and not is_generic(best.members[0].gist, far, comparer) else None


def _is_passed_over(stored: Neighbour, comparer: Comparer) -> bool:
    """A failure or a stock reply speaks against no group, unless it met almost this question."""
    gist = stored.gist
    says_nothing = gist.evades or (gist.teaches and not comparer.points(gist))
    return says_nothing and stored.score < _VERY_SIMILAR


def _answer_fits(stored: Neighbour, asked: Wording, comparer: Comparer) -> bool:
    """Whether its answer could stand under the new question as it is written."""
    theirs, gist = stored.wording, stored.gist
    # What an answer repeats of its own question is what it is about: "For children, give…"
    repeated = gist.repeated & comparer.points(gist)
    # "Is it free?" and "Is there a fee?" may get the same facts, but not the same first word.
    is_polar = gist.says_yes is not None and theirs.subjects != asked.subjects
    is_turned = any(set(pair) <= repeated and pair[::-1] in asked.order for pair in theirs.order)
    return repeated <= asked.subjects and not (is_polar or is_turned or conflicts(asked, theirs))


def _around(
    served: Neighbour, asked: Wording, near: Sequence[Neighbour], comparer: Comparer
) -> Group | None:
    def is_member(other: Neighbour) -> bool:
        verdict = comparer.compare(served.gist, other.gist)
        was_judged = bool(served.example.labels & other.example.labels)
        return verdict == "same" or (verdict == "unsure" and was_judged)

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


def is_generic(gist: Gist, far: Sequence[Neighbour], comparer: Comparer) -> bool:
    """Whether the model says the same to unrelated questions, or nothing but its stock phrases."""
    same = sum(comparer.compare(gist, each.gist) == "same" for each in far)
    return not comparer.points(gist) or same >= max(2, _GENERIC_SHARE * len(far))


def _covers(members: Sequence[Neighbour], asked: Wording) -> bool:
    """Whether the question adds nothing to the group's, and drops nothing that they all have."""
    wordings = [each.wording for each in members]
    if any(reverses(asked, each) for each in wordings[:NEAREST]):
        return False
    return (
        _knows(members, asked)
        and _usual(wordings) <= asked.pieces
        and not _is_turned(asked, wordings)
        and not _drops_qualifier(members, asked)
    )


def _usual(wordings: Sequence[Wording]) -> set[str]:
    counts = Counter(piece for each in wordings for piece in each.pieces)
    return {piece for piece, count in counts.items() if count >= _USUAL_SHARE * len(wordings)}


def _is_turned(asked: Wording, wordings: Sequence[Wording]) -> bool:
    """Whether the group has two of its words only the other way round: "tabs" before "spaces"."""
    seen = Counter(pair for each in wordings for pair in each.order)
    return any(not seen[pair] and seen[pair[::-1]] >= len(wordings) / 2 for pair in asked.order)


def _drops_qualifier(members: Sequence[Neighbour], asked: Wording) -> bool:
    """Whether it lacks a word of the answer that every member has, or has another word for.

    "The dose" is not answered by a group that asked for that of "children" or of "kids".
    """
    every = [each.wording.subjects for each in members]
    for word in members[0].gist.terms - asked.subjects:
        having = [subjects for subjects in every if word in subjects]
        beside = frozenset[str]().union(*having)
        is_unreplaced = len(having) >= len(every) / 2 and asked.subjects <= beside
        if is_unreplaced and not any(subjects <= beside - {word} for subjects in every):
            return True
    return False


def _knows(stored: Sequence[Neighbour], asked: Wording) -> bool:
    new = asked.marks
    return any(not (new := new - each.wording.marks) for each in stored)
