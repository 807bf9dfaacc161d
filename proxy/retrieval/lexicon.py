"""The terms of some texts, numbered, and which of them are near in meaning."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from proxy.retrieval.embeddings import Vectors, normalised, word_vectors
from proxy.retrieval.terms import FUNCTION_WORDS, is_fragment, stems

Numbers = NDArray[np.int64]

STOP = -1
"""The term of a word that is never searched for."""
ABSENT = -2
"""The term of a word that does not occur."""
FIRST_TERM = len(FUNCTION_WORDS["english"])
"""English function words have the numbers below this. In French, "ours" and "but" are nouns."""

_FIRST_WORDS = dict.fromkeys(FUNCTION_WORDS["cjk"], STOP) | {
    word: term for term, word in enumerate(sorted(FUNCTION_WORDS["english"]))
}
_SHARED_LETTERS = 4
_MOST_ALIKE = 50
_ALIKE = 0.4
"""Two stems that share less of their length than this are different words."""
_DIMENSIONS = 128
_MOST_VECTORS = 15_000
"""Past this many different words, new ones are mostly names and codes."""
_MOST_RECENT = 400
_NEAR = 0.3
"""Two words with a cosine below this have nothing to do with each other."""
_USUAL_LENGTH = 7.0
"""The length of a usual word's vector."""


@dataclass(frozen=True)
class Lexicon:
    """An index's vocabulary: a number for each term, and a vector for the plain English ones.

    It is immutable, so threads can share it. No result depends on which number a term has.
    """

    words: dict[str, int] = field(default_factory=_FIRST_WORDS.copy)
    terms: dict[str, int] = field(default_factory=dict)
    weights: dict[int, float] = field(default_factory=dict)
    """For each term that has a vector, how much it tells: "violin" more than "thing"."""
    embedded: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    """The term of each vector. Figures, codes and other scripts have none, and match exactly."""
    settled: Vectors = field(default_factory=lambda: np.zeros((0, _DIMENSIONS), np.float32))
    recent: Vectors = field(default_factory=lambda: np.zeros((0, _DIMENSIONS), np.float32))
    """The vectors, in two runs, so that adding a few does not copy them all."""

    def extended(self, words: Iterable[str], to_embed: Iterable[str]) -> "Lexicon":
        """With `words` added, and vectors for those of them that are in `to_embed`."""
        known, terms = self.words.copy(), self.terms.copy()
        new = list(set(words).difference(known))
        for word, stem in zip(new, stems(new), strict=True):
            known[word] = terms.setdefault(stem, FIRST_TERM + len(terms))

        spellings: dict[int, str] = {}
        for word in dict.fromkeys(to_embed):
            if len(self.weights) + len(spellings) == _MOST_VECTORS:
                break
            if (term := known[word]) >= FIRST_TERM and term not in self.weights and _is_plain(word):
                spellings.setdefault(term, word)
        weights, vectors = _described(list(spellings.values()))
        settled, recent = self.settled, np.concatenate([self.recent, vectors])
        if len(recent) > _MOST_RECENT:
            settled, recent = np.concatenate([settled, recent]), recent[:0].copy()
        return Lexicon(
            known,
            terms,
            self.weights | dict(zip(spellings, weights.tolist(), strict=True)),
            np.concatenate([self.embedded, np.fromiter(spellings, np.int64)]),
            settled,
            recent,
        )

    def numbers(self, words: Sequence[str]) -> Numbers:
        """The term of each word, all of which must have been added."""
        return np.fromiter(map(self.words.__getitem__, words), np.int64, len(words))

    def term(self, word: str, stem: str) -> int:
        """The term of a question's word, which may be `ABSENT`."""
        return self.words[word] if word in self.words else self.terms.get(stem, ABSENT)

    def weight(self, term: int, stem: str) -> float:
        """How much a question's term tells, where a usual word has 1."""
        if term < 0 and is_fragment(stem):
            # Most pairs of Chinese characters straddle two words: it says little if one is absent.
            return 0.3
        return self.weights.get(term, 1.0 if len(stem) > 1 else 0.6)

    def related(self, words: Sequence[str], weights: Vectors) -> tuple[Numbers, Numbers, Vectors]:
        """The near pairs: which word, which term, and how near from 0 to 1.

        The words' entries in `weights` are set from their own vectors.
        """
        plain = [at for at, word in enumerate(words) if _is_plain(word)]
        weights[plain], vectors = _described([words[at] for at in plain])
        # `vecdot` rather than `@`, which would wake BLAS threads that spin.
        runs = (self.settled, self.recent)
        cosines = np.concatenate([np.vecdot(run[:, None, :], vectors) for run in runs]).ravel()
        near = np.flatnonzero(cosines > _NEAR)
        rows, columns = np.divmod(near, max(len(plain), 1))
        nearness = (cosines[near] - _NEAR) / (1 - _NEAR)
        return np.array(plain, np.int64)[columns], self.embedded[rows], nearness

    def spelled_alike(self, asked: Sequence[str]) -> tuple[Numbers, Numbers, Vectors]:
        """The pairs that start alike: which stem, which term, and how alike from 0 to 1.

        This finds the other forms of a word in a language for which there is no stemmer.
        """
        rows, terms, shares = [], [], []
        for row, stem in enumerate(asked):
            if len(stem) < _SHARED_LETTERS or stem[-1].isdigit() or is_fragment(stem):
                continue
            # The stems that share most with it are its neighbours in the alphabet.
            at = bisect_left(self._stems, stem)
            for other in self._stems[max(at - _MOST_ALIKE // 2, 0) : at + _MOST_ALIKE // 2]:
                if other.startswith(stem[:_SHARED_LETTERS]):
                    rows.append(row)
                    terms.append(self.terms[other])
                    shares.append(_shared_start(stem, other) / max(len(stem), len(other)))
        nearness = (np.array(shares, np.float32) - _ALIKE) / (1 - _ALIKE)
        alike = nearness > 0
        return np.array(rows, np.int64)[alike], np.array(terms, np.int64)[alike], nearness[alike]

    @cached_property
    def _stems(self) -> list[str]:
        return sorted(self.terms)


def _shared_start(word: str, other: str) -> int:
    """How many letters two words have in common before they first differ."""
    for at, (ours, theirs) in enumerate(zip(word, other, strict=False)):
        if ours != theirs:
            return at
    return min(len(word), len(other))


def _is_plain(word: str) -> bool:
    return word.isalpha() and word.isascii() and len(word) < 25


def _described(words: Sequence[str]) -> tuple[Vectors, Vectors]:
    """Each word's weight, and its vector at length one."""
    vectors = word_vectors(words, _DIMENSIONS)
    return np.sqrt(np.sqrt(np.vecdot(vectors, vectors)) / _USUAL_LENGTH), normalised(vectors)
