"""Shortening tool output by whole lines or whole JSON elements, with each gap marked."""

import json
import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from proxy.core.model import Tokenizer
from proxy.text.tokens import clip

TROUBLE = re.compile(r"(?i:error|exception|traceback|fail(?:ed|ure)|fatal|denied)\b|错误|失败|异常")
_LINE = re.compile(r"(?:\A|(?<=\n)|(?<=\r)(?!\n))[^\r\n]*")
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
_GAP_TOKENS = 24
_SMALLEST_USEFUL = 3 * _GAP_TOKENS


class _Unit(NamedTuple):
    """A line, an array's element or an object's member."""

    start: int
    stop: int
    value: int
    """Where a member's value starts."""


def shorten(text: str, tokens: int, tokenizer: Tokenizer) -> str:
    """Keep the start, the end and any errors within `tokens`. At the least, a marker is left."""
    if len(text) <= tokens * 20 and tokenizer.count(text) <= tokens:
        return text
    room = tokens
    while True:
        try:
            short = _shorten(text, room, tokenizer, as_json=_is_json(text))
        except RecursionError:
            short = _shorten(text, room, tokenizer, as_json=False)
        excess = tokenizer.count(short) - tokens
        if excess <= 0 or room <= 0:
            return short
        room -= max(excess, tokens // 10, 1)


def _is_json(text: str) -> bool:
    try:
        return bool(text.lstrip().startswith(("[", "{")) and json.loads(text))
    except ValueError:
        return False


def _shorten(text: str, room: int, tokenizer: Tokenizer, *, as_json: bool) -> str:
    opener = text.lstrip()[0] if as_json else ""
    if opener == '"':
        inner = json.loads(text).encode(errors="replace").decode()
        return json.dumps(
            _shorten(inner, room, tokenizer, as_json=_is_json(inner)), ensure_ascii=False
        )
    units = list(_members(text) if as_json else _lines(text))
    if not units:
        return text
    if not as_json and len(units) == 1 and room >= _SMALLEST_USEFUL:
        return _ends_of(text, room, tokenizer)
    kept, bulky, left = _choose(text, units, room, tokenizer)
    # A bulky element is opened up, since it is often the whole point: {"rows": [...]}.
    bulky = [n for n in bulky if as_json and text[units[n].value] in '[{"']
    bulky = bulky[: max(left, 0) // _SMALLEST_USEFUL]
    for n in bulky:
        start, stop, value = units[n]
        inside = _shorten(text[value:stop], left // len(bulky), tokenizer, as_json=True)
        kept[n] = text[start:value] + inside

    pieces = [text[: units[0].start]]
    for is_kept, group in groupby(range(len(units)), kept.__contains__):
        run = list(group)
        for n in run if is_kept else run[-1:]:
            following = units[n + 1].start if n + 1 < len(units) else len(text)
            pieces.append(kept[n] if is_kept else _gap(opener, run[0] + 1, n + 1, len(units)))
            pieces.append(text[units[n].stop : following])
    return "".join(pieces)


def _ends_of(line: str, room: int, tokenizer: Tokenizer) -> str:
    """Whole lines would leave nothing of a text that is one line. Its ends are kept apart."""
    half = (room - _GAP_TOKENS) // 2
    head = len(clip(line, half, tokenizer).removesuffix("…"))
    tail = len(line) - head
    if tail <= head:
        return line
    note = f"[characters {head + 1}-{tail} of this line not shown here; the source is intact]"
    return f"{line[:head]}\n{note}\n{line[tail:]}"


def _lines(text: str) -> Iterator[_Unit]:
    for line in _LINE.finditer(text.removesuffix("\n")):
        yield _Unit(line.start(), line.end(), line.start())


def _members(text: str) -> Iterator[_Unit]:
    def next_value(at: int) -> int:
        between = _BETWEEN_VALUES.match(text, at)
        return between.end() if between else at

    opener = next_value(0)
    at = next_value(opener + 1)
    while text[at] not in "]}":
        value = next_value(_DECODER.raw_decode(text, at)[1]) if text[opener] == "{" else at
        stop = _DECODER.raw_decode(text, value)[1]
        yield _Unit(at, stop, value)
        at = next_value(stop)


def _choose(
    text: str, units: list[_Unit], room: int, tokenizer: Tokenizer
) -> tuple[dict[int, str], list[int], int]:
    """The units that stay, those too bulky to, and the room that is left."""
    kept: dict[int, str] = {}
    bulky: set[int] = set()
    left = room - _GAP_TOKENS

    def take(candidates: Iterator[int], allowance: int, surcharge: int = 0) -> None:
        nonlocal left
        floor = left - allowance
        for n in candidates:
            if n in kept or n in bulky:
                continue
            unit = text[units[n].start : units[n].stop]
            cost = tokenizer.count(unit[: max(room, 1) * 20]) + 1 + surcharge
            if cost > room // 2 or len(unit) > room * 20:
                bulky.add(n)
                left -= _GAP_TOKENS * (n - 1 in kept or n + 1 in kept)
            elif left - cost < floor:
                return
            else:
                kept[n] = unit
                left -= cost

    last = len(units) - 1
    troubled = (n for n, unit in enumerate(units) if TROUBLE.search(text, unit.start, unit.stop))
    take(iter((0, last)), left)
    take(islice(troubled, 50), left // 3, _GAP_TOKENS)
    take(iter(range(last + 1)), left // 2)
    take(iter(range(last, -1, -1)), left)
    take(iter(range(last + 1)), left)
    return kept, sorted(bulky), left


def _gap(opener: str, first: int, last: int, total: int) -> str:
    noun = {"": "line", "[": "item", "{": "field"}[opener]
    span = f"{noun} {first}" if first == last else f"{noun}s {first}-{last}"
    note = f"[{span} of {total} not shown here; the source is intact]"
    return {"": note, "[": f'"{note}"', "{": f'"{note}": null'}[opener]
