"""Headings, paragraphs and tables, told from where a page's lines stand and how large they are."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from proxy.extraction.grids import table

_HEADING_SIZE = 1.15
_LONGEST_HEADING = 120
_PARAGRAPH_GAP = 0.6
"""Lines that are this many times the font's size apart are in different paragraphs."""
_ROW_GAP = 2
_MOST_WRAPPED = 3
_MARGIN_LINES = 2
"""A page's running header or footer has at most this many lines."""
_SHORTEST_WRAPPED = 15
CHINESE = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]")
_LIST_MARK = re.compile(r"\W|\(?\w{1,3}[.)、]|[\d.]+\.\d\.?")


class TextRun(NamedTuple):
    """Words with no wide gap between them."""

    text: str
    left: float
    right: float


class Line(NamedTuple):
    runs: Sequence[TextRun]
    size: float
    top: float
    bottom: float

    @property
    def text(self) -> str:
        return " ".join(run.text for run in self.runs)

    @property
    def width(self) -> float:
        return self.runs[-1].right - self.runs[0].left

    @property
    def is_row(self) -> bool:
        is_list_item = len(self.runs) == 2 and _LIST_MARK.fullmatch(self.runs[0].text)
        return len(self.runs) > 1 and not is_list_item


def page_texts(pages: Sequence[Sequence[Line]]) -> Iterator[str]:
    """Each page as Markdown. A table that runs on to the next page has its header there too."""
    usual_size = _usual_size(line for lines in pages for line in lines)
    header: list[str] = []
    for lines in pages:
        blocks: list[str] = []
        open_header, header, seen = header, [], 0
        for is_table, group in _tables_and_prose(lines):
            if not is_table:
                blocks += [_paragraph(each, usual_size) for each in _paragraphs(group)]
            else:
                rows = list(_aligned(group))
                if seen <= _MARGIN_LINES and _lacks(open_header, rows[0]):
                    rows.insert(0, open_header)
                blocks.append(table(rows))
                header = rows[0] if len(lines) - seen - len(group) <= _MARGIN_LINES else []
            seen += len(group)
        yield "\n\n".join(blocks)


def _usual_size(lines: Iterable[Line]) -> float:
    """The font size of most of the text."""
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text)
    return sizes.most_common(1)[0][0]


def _lacks(header: Sequence[str], row: Sequence[str]) -> bool:
    """Whether a table's first row is one of figures that belongs under this header."""
    return len(row) == len(header) and row != header and any(map(str.isdigit, "".join(row)))


def _tables_and_prose(lines: Sequence[Line]) -> Iterator[tuple[bool, list[Line]]]:
    in_table = [False] * len(lines)
    for above, below in pairwise(at for at, line in enumerate(lines) if line.is_row):
        if _are_one_table(lines[above : below + 1]):
            in_table[above : below + 1] = [True] * (below + 1 - above)
    for is_table, group in groupby(range(len(lines)), in_table.__getitem__):
        yield is_table, [lines[at] for at in group]


def _are_one_table(lines: Sequence[Line]) -> bool:
    """Whether all that parts two rows is the text of a cell that is wrapped or merged."""
    between, width = lines[1:-1], max(lines[0].width, lines[-1].width)
    is_close = all(
        above.bottom - line.top < _ROW_GAP * line.size for above, line in pairwise(lines)
    )
    is_narrow = all(2 * line.width < width for line in between)
    return not between or (len(between) <= _MOST_WRAPPED and is_close and is_narrow)


def _aligned(lines: Sequence[Line]) -> Iterator[list[str]]:
    """Each line's cells, with an empty one for a column in which it has nothing."""
    columns = max((line.runs for line in lines), key=len)
    for line in lines:
        if len(line.runs) == len(columns):
            yield [run.text for run in line.runs]
            continue
        cells = [""] * len(columns)
        for run in line.runs:
            overlaps = [min(run.right, each.right) - max(run.left, each.left) for each in columns]
            cells[overlaps.index(max(overlaps))] += f" {run.text}"
        yield cells


def _paragraphs(lines: Sequence[Line]) -> list[list[Line]]:
    paragraphs = [[lines[0]]]
    for above, line in pairwise(lines):
        is_apart = above.bottom - line.top > _PARAGRAPH_GAP * line.size
        if is_apart or max(above.size, line.size) > _HEADING_SIZE * min(above.size, line.size):
            paragraphs.append([])
        paragraphs[-1].append(line)
    return paragraphs


def _paragraph(lines: Sequence[Line], usual_size: float) -> str:
    margin = max(line.runs[-1].right for line in lines)
    text = lines[0].text
    for above, line in pairwise(lines):
        # Chinese wraps in the middle of a word.
        is_full = margin - above.runs[-1].right < 2 * above.size
        is_wrapped = is_full and len(above.text) >= _SHORTEST_WRAPPED
        joins = is_wrapped and CHINESE.match(text[-1:]) and CHINESE.match(line.text)
        text += line.text if joins else f"\n{line.text}"
    if lines[0].size > _HEADING_SIZE * usual_size and len(text) <= _LONGEST_HEADING:
        return "## " + " ".join(text.split())
    return text
