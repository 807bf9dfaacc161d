"""What shortening asks about a text: its parts, their sizes, and which of them report trouble.

Nested JSON asks about the same characters at every level, so the answers come from tables that
are each made in one pass.
"""

import json
import math
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from proxy.core.model import Tokenizer

_TROUBLE = re.compile(
    r"(?i:error|exception|traceback|fail(?:ed|ure)|fatal|denied)\b|错误|失败|异常"
)
_LINE = re.compile(r"(?:\A|(?<=\n)|(?<=\r)(?!\n))[^\r\n]*")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
# Everything up to the next bracket that is outside a string, or else up to the end.
_TO_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+(?:(?P<open>[\[{])|[\]}]|\Z)')
_DECODER = json.JSONDecoder()
_SHORT = 256
"""So few characters are read again whenever they are asked about."""
_EXACT_PASSES = 2
"""Long spans are counted exactly until they add up to this many times the text."""
_DEEPEST_QUOTING = 3
"""JSON in a string must be decoded and encoded anew at each level. Past this, it is plain text."""


class Unit(NamedTuple):
    """A line, an array's element or an object's member."""

    start: int
    stop: int
    value: int
    """Where a member's value starts."""


class Structure:
    """One text, read once. `quoting` is the number of JSON strings that it lies within."""

    def __init__(self, text: str, tokenizer: Tokenizer, quoting: int = 0) -> None:
        self.text, self.tokenizer = text, tokenizer
        self.is_json = quoting <= _DEEPEST_QUOTING and _is_json(text)
        self._quoting = quoting
        self._strings: dict[int, Structure] = {}
        self._sizes: dict[Unit, int] = {}
        self._exact_characters_left = _EXACT_PASSES * len(text)

    def lines(self) -> Iterator[Unit]:
        for line in _LINE.finditer(self.text.removesuffix("\n")):
            yield Unit(line.start(), line.end(), line.start())

    def members(self, opener: int) -> Iterator[Unit]:
        """The contents of the array or object whose first bracket is at `opener`."""
        is_object = self.text[opener] == "{"
        at = self.next_value(opener + 1)
        while self.text[at] not in "]}":
            value = self.next_value(self._end_of(at)) if is_object else at
            stop = self._end_of(value)
            yield Unit(at, stop, value)
            at = self.next_value(stop)

    def next_value(self, at: int) -> int:
        """The first place from `at` on that is neither white space nor a separator."""
        between = _BETWEEN_VALUES.match(self.text, at)
        return between.end() if between else at

    def string_at(self, quote: int) -> Structure:
        """The structure of what a JSON string holds."""
        if quote not in self._strings:
            inner = _DECODER.raw_decode(self.text, quote)[0].encode(errors="replace").decode()
            self._strings[quote] = Structure(inner, self.tokenizer, self._quoting + 1)
        return self._strings[quote]

    def has_trouble(self, unit: Unit) -> bool:
        following = bisect_left(self._troubles, unit.start)
        return following < len(self._troubles) and self._troubles[following] < unit.stop

    def size(self, unit: Unit) -> int:
        """Its tokens. In deeply nested JSON, those of a long unit are a close estimate."""
        if unit not in self._sizes:
            self._sizes[unit] = self._measure(unit.start, unit.stop)
        return self._sizes[unit]

    def _measure(self, start: int, stop: int) -> int:
        if stop - start > _SHORT:
            if stop - start > self._exact_characters_left:
                return math.ceil(self._tokens_before(stop) - self._tokens_before(start))
            self._exact_characters_left -= stop - start
        return self.tokenizer.count(self.text[start:stop])

    def _tokens_before(self, at: int) -> float:
        block, into = divmod(at, _SHORT)
        before, after = self._running_tokens[block : block + 2]
        return before + (after - before) * into / _SHORT

    def _end_of(self, value: int) -> int:
        end = self._long_ends.get(value) or _DECODER.raw_decode(self.text, value)[1]
        if end - value > _SHORT:
            self._long_ends[value] = end
        return end

    @cached_property
    def _running_tokens(self) -> list[int]:
        """The tokens before each block of `_SHORT` characters."""
        blocks = (self.text[at : at + _SHORT] for at in range(0, len(self.text) + 1, _SHORT))
        return list(accumulate(map(self.tokenizer.count, blocks), initial=0))

    @cached_property
    def _long_ends(self) -> dict[int, int]:
        """Where each long value ends, by where it starts. Strings are added as they are met."""
        ends, openers = {}, []
        for found in _TO_BRACKET.finditer(self.text):
            if found.lastgroup == "open":
                openers.append(found.start("open"))
            elif openers:
                opener = openers.pop()
                if found.end() - opener > _SHORT:
                    ends[opener] = found.end()
        return ends

    @cached_property
    def _troubles(self) -> array[int]:
        return array("q", (found.start() for found in _TROUBLE.finditer(self.text)))


def _is_json(text: str) -> bool:
    try:
        return bool(text.lstrip().startswith(("[", "{")) and json.loads(text))
    except ValueError, RecursionError:
        return False
