"""Where sentences end, in English and Chinese."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_NEED_NO_SPACE = "。！？।॥؟۔"
# A pattern that opens on a set of characters is tried only where one of them stands.
_MARKS = f".!?…{_NEED_NO_SPACE}"
_AFTER_MARK = (
    # A full stop ends nothing after an initial, a title, a time or a list number,
    r"(?<=\.)(?<!\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<!\bMrs\.)(?<!\b[ap]\.m\.)(?<!^\d\.)(?<!^\d\d\.)"
    # in "No. 5", or before a small letter.
    r"(?!(?<=\bNo\.) \d) +(?![a-z ])"
    rf"|(?<=[!?…]) +|(?<=[{_NEED_NO_SPACE}])[{_NEED_NO_SPACE}]*[”’」』）]?"
)
SENTENCE_END = f"[{_MARKS}](?:{_AFTER_MARK})"
"""A pattern for the end of a sentence inside a line, with the spaces after it."""

_END = re.compile(rf"[{_MARKS}\n](?:(?<=\n)|{_AFTER_MARK})", re.MULTILINE)
_CLOSED = re.compile(r"[.!?。！？।॥؟۔…][\"'”’」』)）]?$")


def sentence_spans(text: str, start: int = 0) -> Iterator[Span]:
    """Each sentence or line from `start` on, without the space around it."""
    for stop in (*map(re.Match.end, _END.finditer(text, start)), len(text)):
        sentence = text[start:stop]
        if inner := sentence.strip():
            first = start + len(sentence) - len(sentence.lstrip())
            yield first, first + len(inner)
        start = stop


def sentences_within(text: str, first: int, last: int) -> Iterator[Span]:
    """The sentences of a stretch of the text, as places in the whole of it."""
    for start, stop in sentence_spans(text[first:last]):
        yield first + start, first + stop


def sentences(text: str) -> list[str]:
    """The sentences of a paragraph. One may run over several lines."""
    spans: list[Span] = []
    for start, stop in sentence_spans(text):
        if spans and not is_closed(text[max(spans[-1][1] - 2, 0) : spans[-1][1]]):
            start = spans.pop()[0]
        spans.append((start, stop))
    return [text[start:stop] for start, stop in spans]


def is_closed(text: str) -> bool:
    """Whether it ends as a sentence does."""
    return _CLOSED.search(text) is not None
