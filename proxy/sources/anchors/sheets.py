"""The rows of a table, from a workbook or from text as spreadsheets and people write it."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from proxy.core.errors import BadRequest, TooLarge
from proxy.sources.anchors.columns import TITLE_ROWS, known_headings
from proxy.text.decoding import decode

_SEPARATORS = "\t,;|，"
_ARROW = re.compile(r"[=-]>|[=→：]|: ")
_LARGEST = 8 << 20
_LARGEST_UNPACKED = 64 << 20
_MOST_ROWS = 100_000
_MOST_COLUMNS = 64
_ZIP = b"PK\x03\x04"
# Both the old .xls format and an encrypted .xlsx start so.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_rows(data: bytes, name: str, sheet: str | None = None) -> list[Row]:
    """The rows that hold something. `name` is what an error calls the file."""
    if len(data) > _LARGEST:
        raise TooLarge(f"{name} is over {_LARGEST >> 20} MB.")
    if data.startswith(_COMPOUND_FILE):
        raise BadRequest(f"{name} is encrypted, or an old .xls. Save it as .xlsx with no password.")
    if data.startswith(_ZIP):
        return _chosen_sheet(_workbook(data, name), name, sheet)
    if sheet is not None:
        raise BadRequest(f"{name} is not a workbook, so it has no sheet {sheet!r}.")
    text = decode(data, name)
    try:
        text = _with_arrows_as_tabs(text)
        return list(_text_rows(text, _separator(text), strict=True))
    except csv.Error as error:
        raise BadRequest(f"{name} is not valid CSV ({error}). Is a quote left open?") from None


def _workbook(data: bytes, name: str) -> dict[str, list[Row]]:
    """The rows of each visible sheet."""
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
                raise TooLarge(f"{name} unpacks to over {_LARGEST_UNPACKED >> 20} MB.")
        # Its warnings are about styles and other features that hold no terms.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible":
                    # The size that a sheet states for itself is often wrong, so it is overruled.
                    values = sheet.iter_rows(1, _MOST_ROWS, 1, _MOST_COLUMNS, values_only=True)
                    sheets[sheet.title] = _sheet_rows(values)
    except TooLarge:
        raise
    except Exception:  # A damaged workbook fails with the error of whichever parser meets it.
        raise BadRequest(
            f"{name} is damaged, or not a workbook. Save it as .xlsx or CSV."
        ) from None
    return sheets


def _sheet_rows(values: Iterable[Iterable[object]]) -> list[Row]:
    filled = []
    for line, row in enumerate(values, 1):
        cells = [
            "" if value is None else str(value).replace("_x000D_", "").strip() for value in row
        ]
        if any(cells):
            filled.append(Row(line, cells))
    # Every row gets the width of the widest, as it would in CSV.
    width = max((at for _, cells in filled for at, cell in enumerate(cells, 1) if cell), default=0)
    return [Row(line, cells[:width]) for line, cells in filled]


def _chosen_sheet(sheets: dict[str, list[Row]], name: str, sheet: str | None) -> list[Row]:
    filled = {title: rows for title, rows in sheets.items() if rows}
    if sheet is None and len(filled) <= 1:
        return next(iter(filled.values()), [])
    if sheet not in filled:
        titles = ", ".join(map(repr, filled))
        raise BadRequest(f"{name} has the sheets {titles}. Name one with the option `sheet`.")
    return filled[sheet]


def _with_arrows_as_tabs(text: str) -> str:
    """A list may be typed as `term = rendering` or `term → rendering`, and hold no columns."""
    rows = _first_rows(text, _separator(text))
    if 2 * sum(len(cells) == 1 and bool(_ARROW.search(cells[0])) for cells in rows) <= len(rows):
        return text
    return "\n".join(_ARROW.sub("\t", line, count=1) for line in text.splitlines())


def _text_rows(text: str, separator: str, strict: bool = False) -> Iterator[Row]:
    text = re.sub(r"\Asep=.|(?<=[^\"]\") +(?=[,;\t\r\n]|\Z)", "", text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    for row in reader:
        cells = [cell.strip() for cell in row]
        # Empty rows, Markdown's rules and fences, and comments are passed over.
        if "".join(cells).strip("-:") and (any(cells[1:]) or not re.match("# |```", cells[0])):
            yield Row(reader.line_num, cells)


def _first_rows(text: str, separator: str) -> list[list[str]]:
    return [cells for _, cells in islice(_text_rows(text[:20_000], separator), 200)]


def _separator(text: str) -> str:
    """The one that gives a header, or else the one that splits the most rows."""

    def merit(separator: str) -> tuple[int, int]:
        rows = _first_rows(text, separator)
        named = max(map(known_headings, rows[:TITLE_ROWS]), default=0)
        return named, sum(len(cells) > 1 for cells in rows)

    return max(_SEPARATORS, key=merit)
