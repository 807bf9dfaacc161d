"""Rows of cells as Markdown tables."""

from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest

Cells = Sequence[str]

_MOST_TITLE_ROWS = 10


def table(rows: Iterable[Cells]) -> str:
    """One table, whose first row is its header. Empty rows and columns are left out."""
    filled = [cells for row in rows if any(cells := [_cell(text) for text in row])]
    columns = [column for column in zip_longest(*filled, fillvalue="") if any(column)]
    if len(columns) < 2:
        return "\n".join(columns[0]) if columns else ""
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    lines.insert(1, "|" + "---|" * len(columns))
    return "\n".join(lines)


def sheet(rows: Iterable[Cells]) -> str:
    """A sheet as people lay it out: a title or notes, a table, and perhaps more of both."""
    blocks: list[list[Cells]] = []
    for is_filled, group in groupby(rows, lambda row: _width(row) > 0):
        if not is_filled:
            continue
        block = list(group)
        if blocks and _continues(blocks[-1], block):
            blocks[-1] += block
        else:
            blocks.append(block)
    return "\n\n".join(part for block in blocks for part in _titled_table(block))


def _continues(above: Sequence[Cells], block: Sequence[Cells]) -> bool:
    """Whether an empty row only parts a table's rows, and what follows is no table of its own."""
    header = above[_header_at(above)]
    if _width(header) < 2:
        return False
    first = block[_header_at(block)]
    has_figures = any(character.isdigit() for cell in first for character in cell)
    if has_figures or len(block) < 2:
        return len(above) > 1 or _width(header) >= _width(first)
    # Words alone may be a header, unless the table above has only words in those columns too.
    last = above[-1]
    return _width(first) == _width(last) and not any(map(str.isdigit, "".join(last)))


def _titled_table(rows: Sequence[Cells]) -> list[str]:
    header = _header_at(rows)
    titles = [" ".join(dict.fromkeys(filter(None, map(_cell, row)))) for row in rows[:header]]
    return [*titles, table(rows[header:])]


def _header_at(rows: Sequence[Cells]) -> int:
    """The first row that is over half as wide as those near it. Narrower ones are titles."""
    widths = [_width(row) for row in rows[:_MOST_TITLE_ROWS]]
    return next(at for at, width in enumerate(widths) if 2 * width > max(widths))


def _width(row: Cells) -> int:
    """How many cells hold something. A title that is merged across columns is one."""
    filled = [cell for cell in row if cell.strip()]
    return 1 if len(set(filled)) == 1 else len(filled)


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")
