"""The terms of some texts, numbered, and which of them are near in meaning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from proxy.retrieval.embeddings import Vectors, normalised, word_vectors
from proxy.retrieval.terms import STOP_WORDS, stems

Numbers = NDArray[np.int64]

STOP = -1
_DIMENSIONS = 128
_MOST_VECTORS = 15_000
"""Past this many different words, new ones are mostly names and codes."""
_MOST_RECENT = 400
_NEAR = 0.3
"""Two words with a cosine below this have nothing to do with each other."""
_USUAL_LENGTH = 7.0
"""The length of a usual word's vector."""


@dataclass(frozen=True, slots=True)
class Lexicon:
    """An index's vocabulary: a number for each term, and a vector for the plain English ones.

    It is immutable, so threads can share it. No result depends on which number a term has.
    """

    words: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STOP_WORDS, STOP))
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
            known[word] = terms.setdefault(stem, len(terms))

        spellings: dict[int, str] = {}
        for word in dict.fromkeys(to_embed):
            if len(self.weights) + len(spellings) == _MOST_VECTORS:
                break
            if (term := known[word]) != STOP and term not in self.weights and _is_plain(word):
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

    def weight(self, term: int, stem: str) -> float:
        """How much a question's term tells, where a usual word has 1."""
        if term < 0 and not stem.isascii():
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


def _is_plain(word: str) -> bool:
    return word.isalpha() and word.isascii() and len(word) < 25


def _described(words: Sequence[str]) -> tuple[Vectors, Vectors]:
    """Each word's weight, and its vector at length one."""
    vectors = word_vectors(words, _DIMENSIONS)
    return np.sqrt(np.sqrt(np.vecdot(vectors, vectors)) / _USUAL_LENGTH), normalised(vectors)
