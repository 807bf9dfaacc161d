"""Where each term occurs, in three narrow arrays."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from proxy.retrieval.arrays import opens_run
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
        if not len(self.terms):
            return np.zeros(len(terms), np.bool_)
        nearest = self.terms.take(self.terms.searchsorted(terms), mode="clip")
        found: NDArray[np.bool_] = nearest == terms
        return found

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
        firsts = opens_run(terms).nonzero()[0]
        narrow = np.uint16 if passages.max() < 1 << 16 else np.uint32
        if not len(self.terms):
            return Postings(terms[firsts], _ended(firsts, len(terms)), passages.astype(narrow))

        # Each new occurrence goes after the old ones of its term, or where those would be.
        following = self.terms.searchsorted(terms, "right")
        merged = _inserted(self.passages, self.starts[following], passages.astype(narrow))
        new = firsts[self.terms[following[firsts] - 1] != terms[firsts]]
        every_term = _inserted(self.terms, following[new], terms[new])
        # A term starts after all occurrences, old and new, of the terms before it.
        old_before = _inserted(self.starts[:-1], following[new], self.starts[following[new]])
        new_before = np.bincount(every_term.searchsorted(terms) + 1, minlength=len(every_term) + 1)
        starts = old_before + new_before[:-1].cumsum()
        return Postings(every_term, _ended(starts, len(merged)), merged)

    def before(self, passage: int) -> Postings:
        """Without the occurrences from this passage on."""
        stays = self.passages < passage
        starts = np.append(0, stays.cumsum())[self.starts]
        occurs = starts[1:] > starts[:-1]
        return Postings(
            self.terms[occurs], _ended(starts[:-1][occurs], starts[-1]), self.passages[stays]
        )


def _inserted(old: NDArray[Any], places: Numbers, new: NDArray[Any]) -> NDArray[Any]:
    """As `np.insert`, but several times quicker, since the places are in order."""
    places = places + np.arange(len(places))
    is_old = np.ones(len(old) + len(new), np.bool_)
    is_old[places] = False
    merged = np.empty(len(is_old), new.dtype)
    merged[is_old], merged[places] = old, new
    return merged


def _ended(starts: Numbers, end: int) -> NDArray[np.int32]:
    return np.concatenate([starts, [end]], dtype=np.int32)
