"""The items that have been read before, looked up a stretch at a time.

A stretch ends at an item that is picked by its digest. So a long history falls into the same few
stretches on every turn, even if its client drops the start or changes something in between.
"""

import re
import sys
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import msgspec

from proxy.core.body import DIGEST_SIZE, digest
from proxy.core.conversation import Message
from proxy.core.memo import HISTORIES, Memo
from proxy.dialects.pieces import Piece

# By the first byte of its digest, one item in 32 ends a stretch.
_ENDS_STRETCH = re.compile(rb"[\x00-\x07]")
_MESSAGE_BYTES, _STRETCH_BYTES = 400, 800
_MOST_KEPT_SINGLY = 64


class Stretch(msgspec.Struct, dict=True):
    """Items that follow one another, as they were read."""

    readings: list[tuple[Piece, ...]] = []
    """The pieces of each item."""
    pieces: list[Piece] = []
    kinds: str = ""
    """A letter for each piece."""
    unusual: list[Piece] = []
    """The pieces that hold a credential, load a tool or cannot be read."""

    @cached_property
    def weight(self) -> int:
        """Taken once, as a string grows when native code reads it."""
        return _STRETCH_BYTES + _bytes_in_all(self.pieces)

    @classmethod
    def of(cls, readings: list[tuple[Piece, ...]]) -> Stretch:
        pieces = [piece for reading in readings for piece in reading]
        return cls(
            readings,
            pieces,
            "".join([piece.kind for piece in pieces]),
            [piece for piece in pieces if piece.credentials or piece.is_unreadable or piece.loads],
        )

    @classmethod
    def joined(cls, stretches: Sequence[Stretch]) -> Stretch:
        whole = cls(kinds="".join([stretch.kinds for stretch in stretches]))
        for stretch in stretches:
            whole.readings += stretch.readings
            whole.pieces += stretch.pieces
            whole.unusual += stretch.unusual
        return whole


def _bytes_in_all(pieces: Sequence[Piece]) -> int:
    return sum([_bytes_in(piece.message) for piece in pieces])


def _bytes_in(message: Message) -> int:
    """Roughly, with its piece."""
    texts = (*filter(None, message.parts), *[call.arguments for call in message.calls])
    opened = message.pdfs and message.pdfs.as_text
    own = _MESSAGE_BYTES * (1 + len(message.calls)) + sum(map(sys.getsizeof, texts))
    return own + (_bytes_in(opened) if opened else 0)


# Mostly the two hold the same pieces. Items that are found through a stretch age out of the first.
_items: Memo[bytes, tuple[Piece, ...]] = Memo(8_000_000, lambda pieces: 200 + _bytes_in_all(pieces))
_stretches: Memo[bytes, Stretch] = HISTORIES


class KnownItems:
    """What is at hand of one request's items. `terms` names all else that a reading depends on."""

    def __init__(self, digests: Sequence[bytes], terms: bytes) -> None:
        self._digests, self._terms = digests, terms
        joined = b"".join(digests)
        ends = [0, *[end.end() for end in _ENDS_STRETCH.finditer(joined[::DIGEST_SIZE])]]
        self._places = [range(start, stop) for start, stop in pairwise(ends)]
        self._keys = [
            digest(joined[start * DIGEST_SIZE : stop * DIGEST_SIZE] + terms)
            for start, stop in pairwise(ends)
        ]
        self._found = _stretches.get_many(self._keys)
        self._rest = range(ends[-1], len(digests))
        """These are in no stretch yet."""

        missing = zip(self._places, self._found, strict=True)
        loose = [*[at for places, found in missing if not found for at in places], *self._rest]
        known = _items.get_many([digests[at] + terms for at in loose])
        self._loose = {
            at: pieces for at, pieces in zip(loose, known, strict=True) if pieces is not None
        }
        self.unseen = [at for at in loose if at not in self._loose]
        """The places of the items that have to be read."""
        # Of a whole history that is new, all but the end will be found through its stretches.
        self._first_kept = min([self._rest.start, *self.unseen[-_MOST_KEPT_SINGLY:]])

    def add(self, at: int, pieces: tuple[Piece, ...]) -> None:
        self._loose[at] = pieces
        if at >= self._first_kept:
            _items.put(self._digests[at] + self._terms, pieces)

    def whole(self) -> Stretch:
        """All of the items, once the unseen ones have been added."""
        stretches = [
            found or _stretches.put(key, self._stretch(places))
            for key, places, found in zip(self._keys, self._places, self._found, strict=True)
        ]
        rest = self._stretch(self._rest)
        return Stretch.joined([*stretches, rest]) if stretches else rest

    def _stretch(self, places: range) -> Stretch:
        return Stretch.of([self._loose[at] for at in places])
