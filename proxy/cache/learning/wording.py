"""A question as the things in it that could be new to a group, or missing from it."""

import functools
import re
from collections.abc import Iterator, Sequence, Set
from itertools import combinations, pairwise

import msgspec

from proxy.cache.learning import clauses
from proxy.cache.matching.question import read
from proxy.retrieval.terms import STOP_WORDS, stems

# These are never new, though a group in which all have one of them requires it.
_SILENT_WORDS = """a an the am is are be been being do does have has it that this there these those
to of at for with by as in on about and or so if because while just also any some here please can
could would will 's 的 了 吗 呢 啊 呀 吧 是 请 请问 一下"""
_SILENT = frozenset(_SILENT_WORDS.split())
_BEFORE_A_NOUN = {"", "a", "an", "the", "my", "our", "your", "is", "are", "of", "for", "in", "on"}
_DIRECTIONS = {"to": "to", "into": "to", "到": "to", "去": "to", "from": "from", "从": "from"}
_CODE = re.compile(r"[A-Z]|[^\w'.,:;?!\"()-]|[-.]\w")
_REVERSING = re.compile("^(?:un|non|dis|de|in|im|ir|il|取消|解除|解|非|免)(?=..)")
_OPPOSITES = [("on", "off"), ("in", "out"), ("up", "down"), ("before", "after")]
_WHY = {"why", "为什么", "为何", "为啥"}
_MOST_ORDERED = 10

Pair = tuple[str, str]


class Wording(msgspec.Struct, frozen=True, array_like=True):
    words: frozenset[str]
    """As stems."""
    subjects: frozenset[str]
    """Those of substance."""
    marks: frozenset[str]
    """What could make it another question: its words, its plurals, and what it leaves bare."""
    pieces: frozenset[str]
    """Its words as they are written, alone and side by side."""
    in_order: tuple[str, ...]
    """Its first subjects, as they come."""
    routes: frozenset[Pair]
    """Such as ("from", "berlin")."""
    figures: tuple[str, ...]
    names: frozenset[str]
    is_negated: bool
    asks_why: bool

    @property
    def order(self) -> frozenset[Pair]:
        return frozenset(combinations(self.in_order, 2))


@functools.lru_cache(maxsize=256)
def wording_of(question: str) -> Wording:
    reading, grammar = clauses.read(question), read(question)
    written = grammar.words if grammar else ()
    words, subjects = stems(reading.words), reading.terms
    in_order = [word for word in dict.fromkeys(words) if word in subjects]
    marks = [mark for clause in reading.clauses for mark in _marks(clause.words)]
    return Wording(
        words=frozenset(words),
        subjects=subjects,
        marks=frozenset([*marks, *filter(_CODE.match, written)]),
        pieces=frozenset([*written, *map(" ".join, pairwise(written))]),
        in_order=tuple(in_order[:_MOST_ORDERED]),
        routes=frozenset(_routes(words, subjects)),
        figures=tuple(reading.figures),
        names=reading.names,
        is_negated=any(clause.is_negated for clause in reading.clauses),
        asks_why=not _WHY.isdisjoint(reading.words),
    )


def conflicts(one: Wording, other: Wording) -> bool:
    """Whether they differ in a number, a name, a negation or a "why". Nothing makes up for it."""
    return (
        one.figures != other.figures
        or one.is_negated != other.is_negated
        or one.asks_why != other.asks_why
        or not (one.names <= other.words and other.names <= one.words)
    )


def reverses(one: Wording, other: Wording) -> bool:
    """Whether one has the other's opposite, or goes to where the other comes from."""
    turned = {("to" if way == "from" else "from", place) for way, place in one.routes}
    return has_opposite(one.words, other.words) or bool(turned & other.routes - one.routes)


def has_opposite(one: Set[str], other: Set[str]) -> bool:
    """Whether a word stands in place of the one that it reverses: "unlock" for "lock"."""
    return any(
        any(_REVERSING.sub("", word) in theirs for word in ours)
        or any(first in ours and second in theirs for first, second in _OPPOSITES)
        for ours, theirs in ((one - other, other - one), (other - one, one - other))
    )


def _marks(words: list[str]) -> Iterator[str]:
    for before, word, stem, after in zip(
        ["", *words], words, stems(words), [*words[1:], ""], strict=False
    ):
        if word in ("in", "on") and after in ("", "to", "with", "on"):
            # Here it belongs to the verb: "sign in".
            yield f"{before} {word}"
        elif word not in _SILENT:
            yield f"{stem}+s" if word.endswith("s") and not stem.endswith("s") else stem
            if word not in STOP_WORDS and before in _BEFORE_A_NOUN:
                # "My cholesterol" is new to a group that knows only "my good cholesterol".
                yield f"bare {stem}"


def _routes(words: Sequence[str], subjects: Set[str]) -> Iterator[Pair]:
    telling = (word for word in words if word in subjects or word in _DIRECTIONS)
    return ((_DIRECTIONS[way], place) for way, place in pairwise(telling) if way in _DIRECTIONS)
