"""Whether two answers say the same things."""

from collections import Counter
from collections.abc import Sequence, Set
from itertools import chain
from typing import Literal

from proxy.cache.learning.gist import Gist, Statement
from proxy.cache.learning.wording import has_opposite
from proxy.retrieval.terms import stems

Verdict = Literal["same", "unsure", "different"]

NEAREST = 5
# Of the points that either answer makes, the other has at least this share.
_SAME = 0.65
_UNSURE = 0.2
_ALIKE_STATEMENTS = 0.6
# A term is a subject if this share of the answers that have it took it from their question.
_REPEATED_SHARE = 0.2
# Any other is stock, as a greeting is, if this share of the answers on other matters has it,
_STOCK_SHARE, _FEWEST_STOCK = 0.05, 2
# unless it is rare there, and this share of the answers to the nearest questions has it.
_LOCAL_SHARE = 0.9
# Courtesies and the verbs of giving directions are stock from the first answer on.
_PHRASING = frozenset(
    stems(
        [
            "hello",
            "hi",
            "thanks",
            "sure",
            "happy",
            "help",
            "yes",
            "simply",
            "go",
            "open",
            "visit",
            "head",
            "tap",
            "click",
            "press",
            "choose",
            "select",
            "pick",
            "find",
            "get",
            "reach",
            "take",
            "use",
            "need",
            "您好",
            "点击",
            "进入",
            "打开",
            "选择",
            "找到",
            "收到",
            "需要",
        ]
    )
)


class Comparer:
    """Compares answers by their points: the terms that are not the model's stock phrases."""

    def __init__(self, near: Sequence[Gist], far: Sequence[Gist]) -> None:
        """`near` are the answers to alike questions, nearest first, and `far` to unrelated ones."""
        nearest = near[:NEAREST]
        here, around, elsewhere = _counted(nearest), _counted(near), _counted(far)
        repeats = Counter(term for gist in (*near, *far) for term in gist.repeated)
        self._subjects = {
            term
            for term, count in repeats.items()
            if count >= _REPEATED_SHARE * (around[term] + elsewhere[term])
        }
        seen_as_stock = {
            term
            for term, count in elsewhere.items()
            if count >= max(_FEWEST_STOCK, _STOCK_SHARE * len(far))
            and (here[term] < _LOCAL_SHARE * len(nearest) or count > len(far) / 2)
        }
        self._stock = (seen_as_stock | _PHRASING) - self._subjects

    def points(self, gist: Gist) -> frozenset[str]:
        return gist.terms - self._stock if gist.teaches else frozenset()

    def compare(self, one: Gist, other: Gist) -> Verdict:
        shared = min(_share(self.points(one), other.terms), _share(self.points(other), one.terms))
        if shared < _UNSURE or _at_odds(one, other):
            return "different"
        is_open = (
            shared < _SAME
            or (one.figures ^ other.figures) - self._stock
            or self._denies_more(one, other)
            or self._denies_more(other, one)
            or self._replaces(one, other)
        )
        return "unsure" if is_open else "same"

    def _denies_more(self, one: Gist, other: Gist) -> bool:
        """Whether it denies a point of which the other denies nothing."""
        denied = {term for each in other.statements if each.is_negated for term in each.terms}
        points = self.points(one)
        return any(
            each.is_negated and each.terms & points and not each.terms & denied
            for each in one.statements
        )

    def _replaces(self, one: Gist, other: Gist) -> bool:
        """Whether each has a subject of its own, or a word of its own in the other's clause.

        No count of words tells a synonym from an opposite there: "it is free", "it is costly".
        """
        ours, theirs = self.points(one) - other.terms, self.points(other) - one.terms
        if ours & self._subjects and theirs & self._subjects:
            return True
        return any(
            a.terms & ours and b.terms & theirs and a.terms - ours == b.terms - theirs != set()
            for a in one.statements
            for b in other.statements
        )


def _counted(gists: Sequence[Gist]) -> Counter[str]:
    return Counter(
        chain.from_iterable(
            each for gist in gists for each in (gist.terms, gist.figures - gist.terms)
        )
    )


def _at_odds(one: Gist, other: Gist) -> bool:
    return bool(
        (one.figures - other.figures and other.figures - one.figures)
        or (one.names - other.terms and other.names - one.terms)
        or {one.says_yes, other.says_yes} == {True, False}
        or has_opposite(one.terms, other.terms)
        or _contradicts(one, other)
        or _contradicts(other, one)
    )


def _contradicts(one: Gist, other: Gist) -> bool:
    """Whether the other states, and nowhere denies, something that this one denies."""
    denied = (each for each in one.statements if each.is_negated)
    return any(_negations_of(each, other) == {False} for each in denied)


def _negations_of(statement: Statement, gist: Gist) -> set[bool]:
    return {
        each.is_negated
        for each in gist.statements
        if _share(each.terms | statement.terms, each.terms & statement.terms) >= _ALIKE_STATEMENTS
    }


def _share(wanted: Set[str], present: Set[str]) -> float:
    return len(wanted & present) / len(wanted) if wanted else 0
