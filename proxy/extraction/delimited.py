"""CSV, with any of the separators that spreadsheets save."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

from proxy.extraction.formats import Extracted
from proxy.extraction.grids import sheet
from proxy.text.decoding import decode

_SEPARATORS = "\t;,|"
_SAMPLE = 20_000
_EXCEL_HINT = re.compile(r"\Asep=.\r?\n")


def read(data: bytes) -> Extracted:
    text = _EXCEL_HINT.sub("", decode(data, "It"))
    csv.field_size_limit(len(text) + 1)
    separator = max(_SEPARATORS, key=lambda each: _evenness(text[:_SAMPLE], each))
    return Extracted(sheet(_rows(text, separator)))


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _evenness(text: str, separator: str) -> int:
    """How many rows this separator splits into the same number of cells."""
    widths = Counter(len(row) for row in _rows(text, separator) if len(row) > 1)
    return max(widths.values(), default=0)
