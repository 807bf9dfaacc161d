"""Cutting a text at its natural boundaries."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from proxy.core.model import Tokenizer
from proxy.text.sentences import SENTENCE_END, Span

_FENCED = re.compile(r"^ {0,3}(```|~~~).*?(?:^ {0,3}\1[`~]*[ \t\r]*$\n?|\Z)", re.M | re.S)
_PARAGRAPH_END = r"\n[ \t\r]*\n"


def _last(pattern: str) -> re.Pattern[str]:
    return re.compile(f".*(?:{pattern})", re.M | re.S)


_LAST_HEADING = _last(r"\n(?=#{1,6} )")
_LAST_STRONG = (_last(_PARAGRAPH_END), _last(r"\n"), _last(SENTENCE_END))
_NEXT_STRONG = re.compile(rf"\n+|{SENTENCE_END}", re.M)
_LAST_WEAK = (_last(r"[.;:,] |[；：，、]"), _last(r"\s"))


def split(text: str, tokens: int, tokenizer: Tokenizer) -> list[str]:
    """Pieces of at most `tokens` that join to give `text` again.

    A cut falls before a heading if it can, else after a paragraph, a line, a sentence, a clause or
    a word. A code block that fits in a piece stays whole.
    """
    size = tokenizer.count(text)
    if size <= tokens or len(text) == 1:
        return [text] if text else []
    width = max(1, min(len(text) - 1, len(text) * tokens * 19 // (size * 20)))
    return [
        piece
        for start, end in spans(text, width, width)
        for piece in split(text[start:end], tokens, tokenizer)
    ]


def spans(text: str, width: int, limit: int) -> Iterator[Span]:
    """Tiles `text` with pieces of about `width` characters.

    To keep a sentence, a table row or a code block whole, a piece may stretch to `limit`.
    """
    blocks = code_blocks(text)
    start = 0
    while len(text) - start > width:
        end = _cut(text, start, width, limit)
        if blocks and (at := bisect_right(blocks, (end, 0))):
            opening, closing = blocks[at - 1]
            if end < closing and closing - opening <= limit:
                end = closing if closing - start <= limit else opening
        yield start, end
        start = end
    if start < len(text):
        yield start, len(text)


def width_for(text: str, tokens: int) -> int:
    """About how many of this text's characters make `tokens`, whatever the tokenizer."""
    if text.isascii():
        return 4 * tokens
    return max(1, 4 * tokens * len(text) // len(text.encode(errors="replace")))


def code_blocks(text: str) -> list[Span]:
    if "```" not in text and "~~~" not in text:
        return []
    return [block.span() for block in _FENCED.finditer(text)]


def _cut(text: str, start: int, width: int, limit: int) -> int:
    earliest, latest = start + width // 3, start + width
    if text.find("\n#", earliest, latest) >= 0 and (
        heading := _LAST_HEADING.match(text, earliest, latest)
    ):
        return heading.end()
    for boundary in _LAST_STRONG:
        if found := boundary.match(text, earliest, latest):
            return found.end()
    if found := _NEXT_STRONG.search(text, earliest, start + limit):
        return found.end()
    if len(text) - start <= limit:
        return len(text)
    for boundary in _LAST_WEAK:
        if found := boundary.match(text, earliest, latest):
            return found.end()
    return latest
