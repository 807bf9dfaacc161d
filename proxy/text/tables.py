"""Finding the header that a table's rows need, when they are quoted without the rows above."""

import re
from collections.abc import Iterable, Iterator

_SEPARATORS = "|\t,;"
_QUOTED = re.compile(r'"[^"]*"|\\\|')
_FEWEST_ROWS = 2
_LONGEST_HEADER = 1000


def headers(pieces: Iterable[str]) -> Iterator[str]:
    """For each of a text's pieces, the header of the table that it starts inside, or ""."""
    header = ""
    for piece in pieces:
        if header and _shape(piece.partition("\n")[0]) != _shape(header):
            header = ""
        yield header
        header = _open_at_end(piece, header)


def _open_at_end(piece: str, header: str) -> str:
    if not piece.endswith("\n") or piece.endswith("\n\n"):
        return ""
    lines = piece.splitlines()
    if not (shape := _shape(lines[-1])):
        return ""
    first = len(lines) - 1
    while first and _shape(lines[first - 1]) == shape:
        first -= 1
    if header and not first:
        return header
    # One comma in one line may be no more than a large number.
    is_table = shape[1] > 1 or len(lines) - first >= _FEWEST_ROWS
    return lines[first] + "\n" if is_table and len(lines[first]) <= _LONGEST_HEADER else ""


def _shape(line: str) -> tuple[str, int] | None:
    """A row's separator and how often it occurs. Prose and code have a space or a line end next."""
    line = (
        (_QUOTED.sub("x", line) if '"' in line or "\\" in line else line).strip(" \r").lstrip("\t")
    )
    for separator in _SEPARATORS:
        count = line.count(separator)
        if separator in ",;":
            count -= line.count(separator + " ") + (count == 1 and line.endswith(separator))
        if count:
            return separator, count
    return None
