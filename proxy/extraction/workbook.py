"""Excel workbooks: each visible sheet under its name, with values much as Excel shows them."""

import io
import re
from datetime import datetime, time
from typing import Any

import openpyxl

from proxy.extraction.formats import Extracted
from proxy.extraction.grids import sheet

# Merged cells are known only to a workbook that is loaded whole, which takes far more memory.
_LARGEST_LOADED_WHOLE = 500_000
_CURRENCY = re.compile(r"(?<!\[)[$€£¥￥]")
_ZEROS = re.compile("0{2,}")


def read(data: bytes) -> Extracted:
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    whole = openpyxl.load_workbook(io.BytesIO(data)) if len(data) <= _LARGEST_LOADED_WHOLE else None
    parts = []
    for each in book.worksheets:
        if each.sheet_state != "visible":
            continue
        rows = _rows(each)
        for merged in whole[each.title].merged_cells.ranges if whole else ():
            _fill_down(rows, merged.min_row - 1, merged.max_row, merged.min_col - 1)
        if text := sheet(rows):
            parts.append(f"# Sheet {each.title}\n\n{text}")
    return Extracted("\n\n".join(parts))


def _rows(worksheet: Any) -> list[list[str]]:
    # The size that a sheet states for itself is often wrong.
    worksheet.reset_dimensions()
    return [[_shown(cell.value, cell.number_format or "") for cell in row] for row in worksheet]


def _fill_down(rows: list[list[str]], first: int, stop: int, column: int) -> None:
    """Give a merged cell's value to each row that it spans, so that a row can stand alone."""
    if first >= len(rows) or column >= len(rows[first]):
        return
    for row in rows[first + 1 : stop]:
        if any(row):
            row += [""] * (column + 1 - len(row))
            row[column] = rows[first][column]


def _shown(value: object, number_format: str) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).replace("_x000D_", "")
    if "%" in number_format:
        return f"{value * 100:.13g}%"
    if _ZEROS.fullmatch(number_format):
        return f"{value:0{len(number_format)}.0f}"
    currency = _CURRENCY.search(number_format)
    return f"{currency[0] if currency else ''}{value:.15g}"
