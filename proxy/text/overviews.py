"""What stands in for a document: one line, an outline, or an outline with its key figures."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from proxy.core.model import Tokenizer
from proxy.text.sections import Section, document_id, sections

Level = Literal["one line", "an outline", "an outline and key figures"]

_AMOUNT = r"\d[\d,.]{0,18}(?<![,.])"
_FIGURE = re.compile(
    rf"[$€£¥] ?{_AMOUNT}(?: ?(?:[kKmM]|bn|million|billion)\b)?"
    rf"|(?<![\w.,])(?a:{_AMOUNT}) ?(?:%|(?:percent|million|billion|thousand|USD|EUR|days"
    r"|weeks|months|years|hours|minutes|ms|kg|km|[kKMGT]i?B)\b)"
    rf"|(?<![\d.,]){_AMOUNT} ?(?:[%％]|[万亿]?[元人]|[万亿天]|个月|小时|公里)"
)
_CLAUSE_END = re.compile(r"[.;:!?] |[\n。；，！？]")
_CONTEXT = 60
_FEWEST_ENTRIES = 3


class Overview(NamedTuple):
    level: Level
    text: str
    tokens: int


def overviews(document: str, room: int, tokenizer: Tokenizer) -> list[Overview]:
    """Each level that fits in `room`, the briefest first. One line is given even if it does not."""
    parts = sections(document)
    title = parts[0].title if parts else ""
    text = f"Document {document_id(document)} ({len(parts)} sections): {title}"
    levels = [Overview("one line", text, tokenizer.count(text))]

    def add(level: Level, heading: str, rows: Sequence[str]) -> None:
        text = "\n".join([levels[-1].text, heading, *rows])
        if rows and (size := tokenizer.count(text)) <= room:
            levels.append(Overview(level, text, size))

    entries = [
        f"§{number} {part.title}"
        for number, part in enumerate(parts, 1)
        if number == 1 or part.title != parts[number - 2].title
    ]
    shown = _thinned(entries, room - levels[-1].tokens - 6, tokenizer)
    add("an outline", "Outline:" if shown == entries else "Outline, in part:", shown)
    if len(levels) > 1 and shown == entries:
        rows = _key_figures(document, parts, room - levels[-1].tokens - 12, tokenizer)
        add("an outline and key figures", "Key figures (section | figure | context):", rows)
    return levels


def _thinned(entries: list[str], room: int, tokenizer: Tokenizer) -> list[str]:
    """Every entry if they fit, or else every second, every third and so on."""
    step = max(1, 4 * len(entries) // max(room, 1))
    while (size := tokenizer.count("\n".join(entries[::step]))) > room and step <= len(entries):
        step = max(step + 1, step * size // max(room, 1))
    shown = entries[::step]
    return shown if size <= room and (step == 1 or len(shown) >= _FEWEST_ENTRIES) else []


def _key_figures(
    document: str, parts: Sequence[Section], room: int, tokenizer: Tokenizer
) -> list[str]:
    """Amounts, shares and durations. Each section gives its first before any gives a second."""
    by_section = [_figures(document, number, part) for number, part in enumerate(parts, 1)]
    rows = []
    for found in islice(zip_longest(*by_section), 8):
        for place, row in filter(None, found):
            if (room := room - tokenizer.count(row) - 1) >= 0:
                rows.append((place, row))
        if room <= 0:
            break
    return [row for _, row in sorted(rows)]


def _figures(document: str, number: int, part: Section) -> Iterator[tuple[int, str]]:
    done = part.start
    for figure in _FIGURE.finditer(document, part.start, part.stop):
        if figure.start() < done:
            continue
        start, stop = max(part.start, figure.start() - _CONTEXT), figure.end() + _CONTEXT // 2
        *earlier, before = _CLAUSE_END.split(document[start : figure.start()])
        after, *later = _CLAUSE_END.split(document[figure.end() : min(stop, part.stop)])
        # A clause that runs on is cut between words, and says so.
        before = before if earlier or start == part.start else "…" + before.split(" ", 1)[-1]
        after = after if later or stop >= part.stop else after.rsplit(" ", 1)[0] + "…"
        done = figure.end() + len(after)
        yield figure.start(), f"§{number} | {figure[0]} | {(before + figure[0] + after).strip()}"
