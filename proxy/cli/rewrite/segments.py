"""Cutting a text into the segments that a model is given, and what passes by it."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from proxy.cli.rewrite.markdown import blocks_in
from proxy.core.model import Tokenizer
from proxy.text.passages import split
from proxy.text.sentences import Span


class Stretch(NamedTuple):
    """Some of a text. Its stretches join to give it again."""

    text: str
    is_verbatim: bool = False
    """It is code, front matter or has no words, and is copied."""
    header: str = ""
    """The first two lines of the table that it starts inside."""

    @property
    def input(self) -> str:
        """What the model gets."""
        return (self.header + self.text).strip()


class Cutter:
    """Cuts one text into stretches of at most `tokens`. A table's row is never cut."""

    def __init__(self, text: str, tokens: int, tokenizer: Tokenizer, *, is_markdown: bool) -> None:
        self._text, self._tokens, self._tokenizer = text, tokens, tokenizer
        blocks = blocks_in(text, is_markdown=is_markdown)
        self._tables = set(blocks.tables)
        self._blocks = sorted([*blocks.verbatim, *blocks.tables])

    def stretches(self, start: int, stop: int) -> list[Stretch]:
        stretches: list[Stretch] = []
        for stretch in self._unmerged(start, stop):
            if stretches and self._fit_together(stretches[-1], stretch):
                stretches[-1] = stretches[-1]._replace(text=stretches[-1].text + stretch.text)
            else:
                stretches.append(stretch)
        return [
            stretch
            if any(map(str.isalpha, stretch.text))
            else Stretch(stretch.text, is_verbatim=True)
            for stretch in stretches
        ]

    def header_at(self, position: int) -> str:
        """The header of the table whose later rows start here, or ""."""
        at = bisect_right(self._blocks, (position, 0))
        if not at or (table := self._blocks[at - 1]) not in self._tables or position >= table[1]:
            return ""
        header = self._header(table)
        return header if position >= table[0] + len(header) else ""

    def _unmerged(self, start: int, stop: int) -> Iterator[Stretch]:
        first = max(bisect_right(self._blocks, (start, 0)) - 1, 0)
        for block in self._blocks[first : bisect_right(self._blocks, (stop, 0))]:
            opening, closing = max(block[0], start), min(block[1], stop)
            if opening >= closing:
                continue
            yield from self._prose(start, opening)
            if block in self._tables:
                yield from self._rows(block, opening, closing)
            else:
                yield Stretch(self._text[opening:closing], is_verbatim=True)
            start = closing
        yield from self._prose(start, stop)

    def _prose(self, start: int, stop: int) -> Iterator[Stretch]:
        return map(Stretch, split(self._text[start:stop], self._tokens, self._tokenizer))

    def _rows(self, table: Span, start: int, stop: int) -> Iterator[Stretch]:
        """As many rows a stretch as fit under the header, and at least one."""
        header = self._header(table)
        room = self._tokens - self._tokenizer.count(header)
        at, used = max(start, min(table[0] + len(header), stop)), 0
        while at < stop:
            end = self._text.find("\n", at, stop) + 1 or stop
            size = self._tokenizer.count(self._text[at:end])
            if used and used + size > room:
                yield Stretch(self._text[start:at], header=self.header_at(start))
                start, used = at, 0
            at, used = end, used + size
        yield Stretch(self._text[start:stop], header=self.header_at(start))

    def _header(self, table: Span) -> str:
        start, stop = table
        second = self._text.index("\n", start) + 1
        return self._text[start : self._text.find("\n", second, stop) + 1 or stop]

    def _fit_together(self, first: Stretch, second: Stretch) -> bool:
        if first.is_verbatim or second.is_verbatim or second.header:
            return False
        return self._tokenizer.count(first.input + second.text) <= self._tokens


def fitted(stretch: Stretch, output: str) -> str:
    """An output as it stands in the file: with its stretch's spacing, and no repeated header."""
    if stretch.header:
        lines = output.split("\n")
        if len(lines) > 1 and "-" in lines[1] and not lines[1].strip("|:-> \t"):
            output = "\n".join(lines[2:]).strip()
    before, _, after = stretch.text.partition(stretch.text.strip())
    # Chinese is cut where there is no space, but its English translation needs one.
    if not after and output[-1:].isascii():
        after = " "
    return before + output + after
