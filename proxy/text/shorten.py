"""Shortening tool output by whole lines or whole JSON elements, with each gap marked."""

import contextlib
import json
from collections.abc import Iterable
from itertools import groupby, islice

from proxy.core.model import Tokenizer
from proxy.text.structure import Structure, Unit
from proxy.text.tokens import clip

_GAP_TOKENS = 24
_SMALLEST_USEFUL = 3 * _GAP_TOKENS
_MOST_CHARACTERS_PER_TOKEN = 20


def shorten(text: str, tokens: int, tokenizer: Tokenizer) -> str:
    """Keep the start, the end and any errors within `tokens`. At the least, a marker is left."""
    if len(text) <= tokens * _MOST_CHARACTERS_PER_TOKEN and tokenizer.count(text) <= tokens:
        return text
    structure = Structure(text, tokenizer)
    room = tokens
    while True:
        short = _shorten(structure, room)
        excess = tokenizer.count(short) - tokens
        if excess <= 0 or room <= 0:
            return short
        room -= max(excess, tokens // 10, 1)


def _shorten(structure: Structure, room: int) -> str:
    text = structure.text
    if structure.is_json:
        with contextlib.suppress(RecursionError):
            start = structure.next_value(0)
            pieces = [text[:start]]
            _write_value(pieces, structure, Unit(start, len(text), start), room)
            return "".join(pieces)
    lines = list(structure.lines())
    if len(lines) == 1 and room >= _SMALLEST_USEFUL:
        return _ends_of(text, room, structure.tokenizer)
    pieces = []
    _write_units(pieces, structure, lines, len(text), "", room)
    return "".join(pieces)


def _write_value(pieces: list[str], structure: Structure, unit: Unit, room: int) -> None:
    """Add a shortened JSON string, array or object to `pieces`, after its key if it has one."""
    text, opener = structure.text, structure.text[unit.value]
    if opener == '"':
        inside = _shorten(structure.string_at(unit.value), room)
        pieces += text[unit.start : unit.value], json.dumps(inside, ensure_ascii=False)
    elif members := list(structure.members(unit.value)):
        pieces.append(text[unit.start : members[0].start])
        _write_units(pieces, structure, members, unit.stop, opener, room)
    else:
        pieces.append(text[unit.start : unit.stop])


def _write_units(
    pieces: list[str], structure: Structure, units: list[Unit], stop: int, opener: str, room: int
) -> None:
    """Add the units that fit, a marker for each run that does not, and what follows to `stop`."""
    text = structure.text
    kept, bulky, left = _choose(structure, units, room)
    # A bulky element is opened up, since it is often the whole point: {"rows": [...]}.
    bulky = [n for n in bulky if opener and text[units[n].value] in '[{"']
    opened = set(bulky[: max(left, 0) // _SMALLEST_USEFUL])
    for is_shown, group in groupby(range(len(units)), (kept | opened).__contains__):
        run = list(group)
        for n in run if is_shown else run[-1:]:
            if n in kept:
                pieces.append(text[units[n].start : units[n].stop])
            elif n in opened:
                _write_value(pieces, structure, units[n], left // len(opened))
            else:
                pieces.append(_gap(opener, run[0] + 1, n + 1, len(units)))
            following = units[n + 1].start if n + 1 < len(units) else stop
            pieces.append(text[units[n].stop : following])


def _ends_of(line: str, room: int, tokenizer: Tokenizer) -> str:
    """Whole lines would leave nothing of a text that is one line. Its ends are kept apart."""
    half = (room - _GAP_TOKENS) // 2
    head = len(clip(line, half, tokenizer).removesuffix("…"))
    tail = len(line) - head
    if tail <= head:
        return line
    note = f"[characters {head + 1}-{tail} of this line not shown here; the source is intact]"
    return f"{line[:head]}\n{note}\n{line[tail:]}"


def _choose(structure: Structure, units: list[Unit], room: int) -> tuple[set[int], list[int], int]:
    """The units that stay, those too bulky to, and the room that is left."""
    kept: set[int] = set()
    bulky: set[int] = set()
    left = room - _GAP_TOKENS

    def take(candidates: Iterable[int], allowance: int, surcharge: int = 0) -> None:
        nonlocal left
        floor = left - allowance
        for n in candidates:
            if n in kept or n in bulky:
                continue
            is_long = units[n].stop - units[n].start > room * _MOST_CHARACTERS_PER_TOKEN
            if is_long or (cost := structure.size(units[n]) + 1 + surcharge) > room // 2:
                bulky.add(n)
                if n - 1 in kept or n + 1 in kept:
                    left -= _GAP_TOKENS
            elif left - cost < floor:
                return
            else:
                kept.add(n)
                left -= cost

    last = len(units) - 1
    troubled = (n for n, unit in enumerate(units) if structure.has_trouble(unit))
    take((0, last), left)
    take(islice(troubled, 50), left // 3, _GAP_TOKENS)
    take(range(last + 1), left // 2)
    take(range(last, -1, -1), left)
    take(range(last + 1), left)
    return kept, sorted(bulky), left


def _gap(opener: str, first: int, last: int, total: int) -> str:
    noun = {"": "line", "[": "item", "{": "field"}[opener]
    span = f"{noun} {first}" if first == last else f"{noun}s {first}-{last}"
    note = f"[{span} of {total} not shown here; the source is intact]"
    return {"": note, "[": f'"{note}"', "{": f'"{note}": null'}[opener]
