"""A JSON document, seen as a list of items with text around it."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import overload

import msgspec

Item = bytes | msgspec.Raw
DIGEST_SIZE = 16
_LANDMARK_ITEMS = 8


def digest(data: Item) -> bytes:
    """The name of some content in caches and in the archive."""
    return sha256(data).digest()[:DIGEST_SIZE]


def digest_each(items: Iterable[Item]) -> list[bytes]:
    return [sha256(item).digest()[:DIGEST_SIZE] for item in items]


def landmarks(digests: Sequence[bytes]) -> Iterator[bytes]:
    """Names for a growing list, newest first. It gains one each time its length doubles.

    Each is made of a few items deep in the list, as its start and end may vary between requests.
    """
    for bits in reversed(range(len(digests).bit_length())):
        stop = 1 << bits
        yield b"%d " % stop + b"".join(digests[max(stop - _LANDMARK_ITEMS, stop // 2) : stop])


class Slices(Sequence[bytes]):
    """A body's items. Each is copied out when it is asked for, and most never are."""

    def __init__(self, data: bytes, starts: array[int], gap: int) -> None:
        self.starts, self._data, self._gap = starts, data, gap
        self._places = range(len(starts) - 1)

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, at: int) -> bytes: ...

    @overload
    def __getitem__(self, at: slice) -> list[bytes]: ...

    def __getitem__(self, at: int | slice) -> bytes | list[bytes]:
        data, starts, gap, chosen = self._data, self.starts, self._gap, self._places[at]
        if isinstance(chosen, range):
            return [data[starts[each] : starts[each + 1] - gap] for each in chosen]
        return data[starts[chosen] : starts[chosen + 1] - gap]


class Body(msgspec.Struct, frozen=True):
    """Exact bytes, with the places where other bodies may repeat them.

    `data` is `head + separator.join(items) + tail`. A conversation resends its items on every
    turn, so the archive stores each of them once.
    """

    data: bytes
    head: bytes
    items: Sequence[Item] = ()
    digests: Sequence[bytes] = ()
    separator: bytes = b","
    tail: bytes = b""

    @classmethod
    def whole(cls, data: bytes) -> Body:
        return cls(data, data)

    @classmethod
    def joined(cls, head: bytes, items: Sequence[Item], tail: bytes) -> Body:
        data = b"".join((head, b",".join(items), tail))
        return cls(data, head, items, digest_each(items), b",", tail)

    @classmethod
    def array(cls, values: Iterable[object]) -> Body:
        return cls.joined(b"[", [msgspec.json.encode(value) for value in values], b"]")
