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
_CHINESE = re.compile("[\u3000-\u30ff\u4e00-\u9fff\uff00-\uffef]")
_LIST_MARK = re.compile(r"\W|\(?\w{1,3}[.)、]|[\d.]+\.\d\.?")


class Run(NamedTuple):
    """Words with no wide gap between them."""

    text: str
    left: float
    right: float


class Line(NamedTuple):
    runs: Sequence[Run]
    size: float
    top: float
    bottom: float

    @property
    def text(self) -> str:
        return " ".join(run.text for run in self.runs)

    @property
    def is_row(self) -> bool:
        is_list_item = len(self.runs) == 2 and _LIST_MARK.fullmatch(self.runs[0].text)
        return len(self.runs) > 1 and not is_list_item


def body_size(lines: Iterable[Line]) -> float:
    """The font size of most of the text."""
    sizes: Counter[float] = Counter()
    for line in lines:
        sizes[line.size] += len(line.text)
    return sizes.most_common(1)[0][0]


def page_text(lines: Sequence[Line], usual_size: float) -> str:
    blocks: list[str] = []
    for is_row, group in groupby(lines, lambda line: line.is_row):
        run = list(group)
        if is_row and len(run) > 1:
            blocks.append(table(_aligned(run)))
        else:
            blocks += [_paragraph(each, usual_size) for each in _paragraphs(run)]
    return "\n\n".join(blocks)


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
        is_wrapped = margin - above.runs[-1].right < 2 * above.size
        joins = is_wrapped and _CHINESE.match(text[-1:]) and _CHINESE.match(line.text)
        text += line.text if joins else f"\n{line.text}"
    if lines[0].size > _HEADING_SIZE * usual_size and len(text) <= _LONGEST_HEADING:
        return "## " + " ".join(text.split())
    return text
