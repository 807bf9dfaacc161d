"""The parts of a text that are not plain prose: code, front matter, tables, headings and links."""

import re
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from markdown_it import MarkdownIt

from proxy.text.sentences import Span

_MARKDOWN = MarkdownIt("commonmark").enable("table").disable("inline")
# In plain text, an indented paragraph is prose.
_PLAIN_TEXT = MarkdownIt("commonmark").enable("table").disable(["inline", "code"])
# A rule may open a text too, so the first line that is no comment has to look like data.
_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*\n(?:#.*\n|\n)*[\w\"'\[.-][^\s:=]* *[:=\]].*\n"
    r"(?:.*\n)*?(?:\1|\.\.\.)[ \t]*$\n?",
    re.M,
)
_HTML_CODE = re.compile(r"\s*<(?:pre|script|style)\b", re.I)
_INLINE_CODE = re.compile(r"(?<!`)(`+)([^`\n]+)\1(?!`)")
_LINK = re.compile(
    r"(?<=\]\()[^\s()<>]+(?:\([^\s()]*\)[^\s()]*)?(?=[\s)])"
    r"|\bhttps?://[!#-&*-;=?-Z_a-z~]*[\w/=#]"
    r"|(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    re.ASCII,
)
_LIST_NUMBER = re.compile(r"^[ \t>]*\d{1,3}[.)、](?!\d)", re.M)


class Blocks(NamedTuple):
    verbatim: list[Span]
    """Front matter and code."""
    tables: list[Span]


class Shape(NamedTuple):
    headings: int
    items: int
    paragraphs: int
    tables: list[tuple[int, int]]
    """The rows and columns of each."""
    has_open_fence: bool


def blocks_in(text: str, *, is_markdown: bool) -> Blocks:
    """Where they are, in whole lines."""
    found = Blocks([], [])
    if front := _FRONT_MATTER.match(text):
        found.verbatim.append(front.span())
    start = front.end() if front else 0
    lines = text[start:].split("\n")
    starts = [*accumulate((len(line) + 1 for line in lines[:-1]), initial=start), len(text)]
    for token in (_MARKDOWN if is_markdown else _PLAIN_TEXT).parse(text[start:]):
        if token.map is None:
            continue
        first, last = token.map
        span = starts[first], starts[last]
        if token.type == "table_open":
            found.tables.append(span)
        elif token.type == "fence":
            # In plain text, tildes underline a title or part two scenes.
            is_fence = is_markdown or token.markup[0] == "`"
            if is_fence and _is_closed(token.markup, lines[first:last]):
                found.verbatim.append(span)
        elif token.type == "code_block" or (
            token.type == "html_block" and _HTML_CODE.match(token.content)
        ):
            found.verbatim.append(span)
    return found


def shape_of(text: str) -> Shape:
    tokens, lines = _PLAIN_TEXT.parse(text), text.split("\n")
    counts = Counter(token.type for token in tokens)
    tables, has_open_fence = [], False
    for token in tokens:
        own = lines[slice(*token.map)] if token.map else []
        if token.type == "table_open":
            tables.append((len(own) - 2, len(re.findall(":?-+:?", own[1]))))
        elif token.markup.startswith("```") and not _is_closed(token.markup, own):
            has_open_fence = True
    headings, items = counts["heading_open"], counts["list_item_open"]
    return Shape(headings, items, counts["paragraph_open"], tables, has_open_fence)


def code_in(text: str) -> list[str]:
    """Each piece of inline code, and each code block."""
    blocks = blocks_in(text, is_markdown=False).verbatim if "```" in text else []
    inline = [code.strip() for _, code in _INLINE_CODE.findall(text)]
    return [*inline, *(text[start:stop].strip() for start, stop in blocks)]


def links_in(text: str) -> list[str]:
    """Addresses, and the targets of links and pictures."""
    return _LINK.findall(text)


def prose_in(text: str) -> str:
    """The text without its inline code, its addresses and the numbers of its lists."""
    return _LIST_NUMBER.sub(" ", _LINK.sub(" ", _INLINE_CODE.sub(" ", text)))


def _is_closed(fence: str, lines: list[str]) -> bool:
    return len(lines) > 1 and lines[-1].lstrip(" \t>").startswith(fence)
