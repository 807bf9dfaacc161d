"""Bloom filters of words, laid out so that one small read asks a question of hundreds of them.

A stream of words is cut into *lanes*, each with a filter of its features: the starts of its words,
and its runs of two and three. A filter may claim a feature that it lacks, but never the reverse.
The filters of up to 512 lanes make a *sheet*, with a row for each bit of a filter and a column for
each lane. It is stored in *shards*, and all the rows of one feature are in one shard.

A change to the features, or to how text is read, needs a migration that drops the stored indexes.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any
from zlib import crc32

SHARDS = 64
_ROWS = 512
"""In a shard. More rows make for fewer false claims, and for a larger index."""
_WORDS_PER_LANE = 700
_LANES_PER_SHEET = 512
_TOLD_APART = 16_384
"""Later lanes share their bits with earlier ones, which bounds the size of a set of lanes."""
_PHRASE_WORDS = 16
"""Lanes overlap by so many, so that one lane holds all of a phrase's start."""
_WORD_STARTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 32)
_NEIGHBOUR = 3
"""A run has only so many bytes of its last word."""
_MIXERS = (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F, 0x165667B1, 0xD3A2646D)
_inverted = (0xFFFFFFFF).__xor__
_neighbour = itemgetter(slice(_NEIGHBOUR))


def features_of_phrase(words: Sequence[bytes]) -> list[int]:
    """Those that a lane has if it holds these words, the likeliest to be rare first."""
    words = words[:_PHRASE_WORDS]
    # The last word may go on in the text.
    runs = _runs(words if words and len(words[-1]) >= _NEIGHBOUR else words[:-1])
    starts = [_starts(word)[::-1] for word in sorted(words, key=len, reverse=True)]
    longest = [each[0] for each in starts if each]
    return list(dict.fromkeys([*longest[:1], *runs, *longest, *chain(*starts)]))


def lanes_with(feature: int, shards: Iterable[bytes]) -> int:
    """A bit for each lane that claims a feature, given its shard from each sheet in order."""
    lanes = 0
    for sheet, shard in enumerate(shards):
        width, found = len(shard) // _ROWS, -1
        for row in _rows(feature):
            found &= int.from_bytes(shard[row * width : (row + 1) * width], "little")
        lanes |= found << sheet * _LANES_PER_SHEET
    return lanes


def wrapped(lanes: int) -> int:
    """A set of lanes in the form in which `Sheets.add` gives it."""
    while later := lanes >> _TOLD_APART:
        lanes = lanes % (1 << _TOLD_APART) | later
    return lanes


def _runs(words: Sequence[bytes]) -> Iterator[int]:
    """A checksum is carried on from word to word, and inverted where one ends."""
    neighbours = list(map(_neighbour, words))
    ones = list(map(_inverted, map(crc32, words)))
    twos = map(_inverted, map(crc32, words[1:], ones, strict=False))
    return chain(
        map(crc32, neighbours[2:], twos, strict=False),
        map(crc32, neighbours[1:], ones, strict=False),
    )


def _starts(word: bytes) -> list[int]:
    return [crc32(word[:length]) for length in _WORD_STARTS if length <= len(word)]


def _rows(features: Any) -> list[Any]:
    """Within its shard, for one feature or for an array of them."""
    return [(features * mixer >> 20 & 0xFFFFF) % _ROWS for mixer in _MIXERS]


class Sheets:
    """Takes in words, and hands each sheet's shards to `store` when it is full."""

    def __init__(self, store: Callable[[int, list[bytes]], None]) -> None:
        import numpy  # a search of a finished index can do without

        self._store = store
        self._bits = numpy.zeros((_LANES_PER_SHEET // 8, SHARDS * _ROWS), numpy.uint8)
        self._starts = functools.lru_cache(50_000)(_starts)
        self._waiting: list[bytes] = []
        self._lane = 0

    def add(self, words: Sequence[bytes]) -> int:
        """Give a bit for each lane in which one of these words may start a phrase."""
        if not words:
            return 0
        first = self._lane + len(self._waiting) // _WORDS_PER_LANE
        self._waiting += words
        last = self._lane + (len(self._waiting) - 1) // _WORDS_PER_LANE
        self._fill_lanes(_WORDS_PER_LANE + _PHRASE_WORDS)
        return wrapped(((2 << last - first) - 1) << first % _TOLD_APART)

    def finish(self) -> None:
        self._fill_lanes(1)
        if self._lane % _LANES_PER_SHEET:
            self._hand_over()

    def _fill_lanes(self, least_words: int) -> None:
        starts = range(0, len(self._waiting) - least_words + 1, _WORDS_PER_LANE)
        for start in starts:
            self._fill_lane(self._waiting[start : start + _WORDS_PER_LANE + _PHRASE_WORDS])
        del self._waiting[: len(starts) * _WORDS_PER_LANE]

    def _fill_lane(self, words: Sequence[bytes]) -> None:
        import numpy

        features = numpy.fromiter(chain(_runs(words), *map(self._starts, set(words))), "uint64")
        rows = numpy.concatenate([features % SHARDS * _ROWS + row for row in _rows(features)])
        byte, bit = divmod(self._lane % _LANES_PER_SHEET, 8)
        self._bits[byte][rows.astype("intp")] |= 1 << bit
        self._lane += 1
        if not self._lane % _LANES_PER_SHEET:
            self._hand_over()

    def _hand_over(self) -> None:
        sheet, last = divmod(self._lane - 1, _LANES_PER_SHEET)
        shards = self._bits[: last // 8 + 1].T.reshape(SHARDS, -1)
        self._store(sheet, [shard.tobytes() for shard in shards])
        self._bits[:] = 0
