"""The terms of some texts, numbered, and which of them are near in meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from proxy.text.embeddings import Vectors, normalised, word_vectors
from proxy.text.terms import STOP_WORDS, stems

Numbers = NDArray[np.int64]

STOP = -1
_DIMENSIONS = 128
_NEAR = 0.3
"""Two words with a cosine below this have nothing to do with each other."""
_USUAL_LENGTH = 7.0
"""The length of a usual word's vector."""


@dataclass(frozen=True, slots=True)
class Lexicon:
    """Immutable, so threads can share it. Terms are numbered in order of first appearance."""

    words: Mapping[str, int] = field(default_factory=lambda: dict.fromkeys(STOP_WORDS, STOP))
    terms: Mapping[str, int] = field(default_factory=dict)
    weights: Vectors = field(default_factory=lambda: np.zeros(0, np.float32))
    """How much each term tells in general: "violin" more than "thing". A usual one has 1."""
    embedded: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    """The terms that have a vector. Figures, codes and other scripts only match exactly."""
    vectors: Vectors = field(default_factory=lambda: np.zeros((0, _DIMENSIONS), np.float32))

    def extended(self, words: Sequence[str]) -> "Lexicon":
        new = [word for word in dict.fromkeys(words) if word not in self.words]
        if not new:
            return self
        known, terms, spellings = dict(self.words), dict(self.terms), []
        for word, stem in zip(new, stems(new), strict=True):
            if stem not in terms:
                terms[stem] = len(terms)
                spellings.append(word)
            known[word] = terms[stem]
        weights, embedded, vectors = _describe(spellings)
        return Lexicon(
            known,
            terms,
            np.concatenate([self.weights, weights]),
            np.concatenate([self.embedded, embedded + len(self.terms)]),
            np.concatenate([self.vectors, vectors]),
        )

    def numbers(self, words: Sequence[str]) -> Numbers:
        """The term of each word, all of which must have been added."""
        return np.fromiter(map(self.words.__getitem__, words), np.int64, len(words))

    def related(self, words: Sequence[str]) -> tuple[Vectors, Numbers, Numbers, Vectors]:
        """Each word's weight, then the near pairs: which word, which term, how near (0 to 1)."""
        weights, embedded, vectors = _describe(words)
        # `vecdot` rather than `@`, which would wake BLAS threads that spin.
        cosines = np.vecdot(self.vectors[:, None, :], vectors).ravel()
        near = np.flatnonzero(cosines > _NEAR)
        rows, columns = np.divmod(near, max(len(embedded), 1))
        nearness = (cosines[near] - _NEAR) / (1 - _NEAR)
        return weights, embedded[columns], self.embedded[rows], nearness


def _describe(words: Sequence[str]) -> tuple[Vectors, Numbers, Vectors]:
    """The weight of each word, which of them have a vector, and those vectors."""
    plain = [
        n for n, word in enumerate(words) if word.isalpha() and word.isascii() and len(word) < 25
    ]
    vectors = word_vectors([words[n] for n in plain], _DIMENSIONS)
    weights = np.array([1.0 if len(word) > 1 else 0.6 for word in words], np.float32)
    weights[plain] = np.sqrt(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) / _USUAL_LENGTH)
    return weights, np.array(plain, np.int64), normalised(vectors)
