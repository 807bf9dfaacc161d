"""Which of an index's terms are near a question's words, in meaning or in spelling."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import msgspec
import numpy as np
from numpy.typing import NDArray

from proxy.core.sequences import common_start
from proxy.retrieval.arrays import appended, first_of_each
from proxy.retrieval.embeddings import Vectors, normalised, piece_vectors, word_pieces
from proxy.retrieval.numbering import FIRST_TERM, TERM_BITS, Numbers, term_of_stem
from proxy.retrieval.postings import Postings
from proxy.retrieval.terms import is_fragment

_SHARED_LETTERS = 4
_MOST_ALIKE = 50
_ALIKE = 0.4
"""Two stems that share less of their length than this are different words."""
_MOST_VECTORS = 15_000
"""Past this many different words, new ones are mostly names and codes."""
_NEAR = 0.3
"""Two words with a cosine below this have nothing to do with each other."""
_USUAL_LENGTH = 7.0
"""The length of a usual word's vector."""

_EMBEDDED = np.dtype([("term", "i8"), ("passage", "i4"), ("length", "f4"), ("pieces", "i1")])


class Lexicon(msgspec.Struct, frozen=True, dict=True):
    """An index's vocabulary. It names each word's pieces, whose vectors all indexes share."""

    embedded: NDArray[np.void] = np.zeros(0, _EMBEDDED)
    """A row for each term that has a vector, in the order of the passages that brought them.

    Figures, codes and other scripts have none, and match exactly.
    """
    pieces: NDArray[np.uint16] = np.zeros(0, np.uint16)
    """Those of all rows, in one run."""
    stems: bytes = b"\n"
    """One to a line, and perhaps some that no longer occur."""

    def extended(
        self, stems: Sequence[str], words: Sequence[str], terms: Numbers, passages: Numbers
    ) -> Lexicon:
        """With more stems, and vectors for more words, each given with its term and passage."""
        lines = "".join([f"{stem}\n" for stem in stems if _has_other_forms(stem)])
        lacks_vector = (terms >= FIRST_TERM) & (self._lengths_of(terms) == 0)
        wanted = [at for at in lacks_vector.nonzero()[0].tolist() if _is_plain(words[at])]
        if not wanted:  # so a chat in Chinese never loads the vectors
            return Lexicon(self.embedded, self.pieces, self.stems + lines.encode())
        chosen = np.array(wanted, np.int64)[first_of_each(terms[wanted])]
        chosen = chosen[: _MOST_VECTORS - len(self.embedded)]
        pieces, counts = word_pieces([words[at] for at in chosen.tolist()])
        rows = np.empty(len(chosen), _EMBEDDED)
        rows["term"], rows["passage"] = terms[chosen], passages[chosen]
        rows["length"], rows["pieces"] = _lengths(_vectors(pieces, counts)), counts
        return Lexicon(
            appended(self.embedded, rows),
            np.concatenate([self.pieces, pieces]),
            self.stems + lines.encode(),
        )

    def before(self, passage: int) -> Lexicon:
        """As it was until this passage was added."""
        embedded = self.embedded[self.embedded["passage"] < passage]
        return Lexicon(embedded, self.pieces[: embedded["pieces"].sum()], self.stems)

    def weights(self, terms: Numbers, stems: Sequence[str]) -> list[float]:
        """How much each of a question's terms tells: "violin" more than "thing", which has 1."""
        known = _weight(self._lengths_of(terms)).tolist()
        return [
            weight or _usual_weight(term, stem)
            for weight, term, stem in zip(known, terms.tolist(), stems, strict=True)
        ]

    def related(self, words: Sequence[str], weights: Vectors) -> tuple[Numbers, Numbers, Vectors]:
        """The near pairs: which word, which term, and how near from 0 to 1.

        The words' entries in `weights` are set from their own vectors.
        """
        plain = [at for at, word in enumerate(words) if _is_plain(word)]
        if not plain:
            return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32)
        vectors = _vectors(*word_pieces([words[at] for at in plain]))
        weights[plain] = _weight(_lengths(vectors))
        # `vecdot` rather than `@`, which would wake BLAS threads that spin.
        products = np.vecdot(piece_vectors().take(self.pieces, 0)[:, None, :], normalised(vectors))
        counts = self.embedded["pieces"]
        sums = np.add.reduceat(products, counts.cumsum() - counts)
        cosines = (sums / self.embedded["length"][:, None]).ravel()
        near = np.flatnonzero(cosines > _NEAR)
        rows, columns = np.divmod(near, len(plain))
        nearness = (cosines[near] - _NEAR) / (1 - _NEAR)
        return np.array(plain, np.int64)[columns], self.embedded["term"][rows], nearness

    def spelled_alike(
        self, asked: Sequence[str], postings: Postings
    ) -> tuple[Numbers, Numbers, Vectors]:
        """The pairs that start alike: which stem, which term, and how alike from 0 to 1.

        This finds the other forms of a word in a language for which there is no stemmer.
        """
        rows, terms, shares = [], [], []
        for row, stem in enumerate(asked):
            if not _has_other_forms(stem) or stem[-1].isdigit():
                continue
            others = self._starting(stem[:_SHARED_LETTERS], postings)
            # The stems that share most with it are its neighbours in the alphabet.
            at = bisect_left(others, stem)
            for other in others[max(at - _MOST_ALIKE // 2, 0) : at + _MOST_ALIKE // 2]:
                rows.append(row)
                terms.append(term_of_stem(other))
                shares.append(common_start(stem, other) / max(len(stem), len(other)))
        nearness = (np.array(shares, np.float32) - _ALIKE) / (1 - _ALIKE)
        alike = nearness > 0
        return np.array(rows, np.int64)[alike], np.array(terms, np.int64)[alike], nearness[alike]

    @cached_property
    def _by_term(self) -> tuple[Numbers, Vectors]:
        """The embedded terms in order with their vectors' lengths, and one that ends any search."""
        order = self.embedded["term"].argsort()
        terms, lengths = self.embedded["term"][order], self.embedded["length"][order]
        return np.append(terms, 1 << TERM_BITS), np.append(lengths, np.float32(0))

    def _lengths_of(self, terms: Numbers) -> Vectors:
        """The length of each term's vector, or 0 if it has none."""
        known, lengths = self._by_term
        at = known.searchsorted(terms)
        return np.where(known[at] == terms, lengths[at], np.float32(0))

    def _starting(self, letters: str, postings: Postings) -> list[str]:
        """The stems that occur and start so, in order."""
        _, *rests = self.stems.split(f"\n{letters}".encode())
        stems = sorted({letters + rest.partition(b"\n")[0].decode() for rest in rests})
        occur = postings.has(np.fromiter(map(term_of_stem, stems), np.int64))
        return list(compress(stems, occur))


def _has_other_forms(stem: str) -> bool:
    return len(stem) >= _SHARED_LETTERS and (stem.isascii() or not is_fragment(stem))


def _usual_weight(term: int, stem: str) -> float:
    if term < 0 and is_fragment(stem):
        # Most pairs of Chinese characters straddle two words: it says little if one is absent.
        return 0.3
    return 1.0 if len(stem) > 1 else 0.6


def _is_plain(word: str) -> bool:
    return word.isalpha() and word.isascii() and len(word) < 25


def _vectors(pieces: NDArray[np.uint16], counts: Numbers) -> Vectors:
    """Each word's, from what `word_pieces` gives."""
    table, starts = piece_vectors(), counts.cumsum() - counts
    vectors = table.take(pieces[starts], 0)
    # Most words have one piece or two, for which this is far quicker than `np.add.reduceat`.
    for offset in range(1, counts.max(initial=0)):
        longer = (counts > offset).nonzero()[0]
        vectors[longer] += table.take(pieces[starts[longer] + offset], 0)
    return vectors


def _lengths(vectors: Vectors) -> Vectors:
    lengths: Vectors = np.sqrt(np.vecdot(vectors, vectors))
    return lengths


def _weight(lengths: Vectors) -> Vectors:
    weights: Vectors = np.sqrt(lengths / np.float32(_USUAL_LENGTH))
    return weights
