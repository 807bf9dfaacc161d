"""Writing to a terminal. Prompts are strangers' text, and must not be able to steer it."""

import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Control characters become visible escapes."""
    text = text.replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def write_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)


def write_json(value: object) -> None:
    import msgspec

    write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n")


def local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def local_zone() -> str:
    return f"{datetime.now().astimezone():%Z}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers line up on the right. On a terminal, the last column is cut to fit."""
    from rich.cells import cell_len, set_cell_size

    values = [header, *rows]
    cells = [[_cell(value) for value in row] for row in values]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(v, int | float) for v in col) for col in zip(*values, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    room = max(room, sum(widths[:-1]) + 2 * len(widths) + 20)
    for number, row in enumerate(cells):
        padded = []
        for cell, width, right in zip(row, widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            padded.append(padding + cell if right else cell + padding)
        line = "  ".join(padded).rstrip()
        line = set_cell_size(line, room - 1) + "…" if cell_len(line) > room else line
        click.secho(line, bold=not number)


def _cell(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else " ".join(plain(str(value)).split())
