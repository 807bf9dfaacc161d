"""Where each term occurs, in three narrow arrays."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from proxy.retrieval.numbering import TERM_BITS, Numbers

_PASSAGE_BITS = 63 - TERM_BITS


class Postings(msgspec.Struct, frozen=True):
    """The occurrences of `terms[n]` are `passages[starts[n] : starts[n + 1]]`, in order."""

    terms: NDArray[Any] = np.zeros(0, np.int64)
    """Sorted."""
    starts: NDArray[Any] = np.zeros(1, np.int32)
    passages: NDArray[Any] = np.zeros(0, np.uint16)

    def ranges(self, terms: Numbers) -> tuple[Numbers, Numbers]:
        """Where each term's occurrences start in `passages`, and how many there are."""
        starts = self.starts[self.terms.searchsorted(terms)]
        return starts, self.starts[self.terms.searchsorted(terms, "right")] - starts

    def has(self, terms: Numbers) -> NDArray[np.bool_]:
        return self.ranges(terms)[1] > 0

    def occurrences(self, terms: Numbers) -> tuple[Numbers, Numbers]:
        """For each occurrence of any of `terms`: which of them it is, and in which passage."""
        starts, counts = self.ranges(terms)
        which = np.arange(len(terms)).repeat(counts)
        places = np.arange(len(which)) + (starts - counts.cumsum() + counts)[which]
        return which, self.passages[places].astype(np.int64)

    def extended(self, terms: Numbers, passages: Numbers) -> Postings:
        """With these occurrences, which are in later passages than any that it has."""
        if not len(terms):
            return self
        # Sorting one number that holds both is quicker than sorting by one and then the other.
        pairs = np.sort(terms << _PASSAGE_BITS | passages)
        terms, passages = pairs >> _PASSAGE_BITS, pairs & ((1 << _PASSAGE_BITS) - 1)
        firsts = np.flatnonzero(np.diff(terms, prepend=-1))
        distinct, counts = terms[firsts], np.diff(firsts, append=len(terms))
        narrow = np.uint16 if passages.max() < 1 << 16 else np.uint32
        if not len(self.terms):
            return _counted(distinct, counts, passages.astype(narrow))

        starts, known = self.ranges(distinct)
        places = (starts + known).repeat(counts)
        merged = np.insert(self.passages.astype(narrow, copy=False), places, passages)
        at, is_new = self.terms.searchsorted(distinct), known == 0
        totals = np.diff(self.starts)
        totals[at[~is_new]] += counts[~is_new]
        return _counted(
            np.insert(self.terms, at[is_new], distinct[is_new]),
            np.insert(totals, at[is_new], counts[is_new]),
            merged,
        )

    def before(self, passage: int) -> Postings:
        """Without the occurrences from this passage on."""
        stays = self.passages < passage
        counts = np.diff(np.append(0, stays.cumsum())[self.starts])
        return _counted(self.terms[counts > 0], counts[counts > 0], self.passages[stays])


def _counted(terms: Numbers, counts: Numbers, passages: NDArray[Any]) -> Postings:
    return Postings(terms, np.append(0, counts.cumsum()).astype(np.int32), passages)
