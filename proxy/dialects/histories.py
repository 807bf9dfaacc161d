"""Joining a kept history and a new turn into one valid list of items, in any dialect."""

import re
from collections.abc import Sequence
from itertools import takewhile

import msgspec

from proxy.core.body import Item
from proxy.dialects.content import CACHE_MARKERS, as_item

_CALL = re.compile(rb'"type"\s*:\s*"tool_use"')


class _Item(msgspec.Struct):
    """As much of an item as all dialects have in common."""

    role: object = None
    type: object = None
    tool_calls: object = None
    call_id: object = None


def joined(kept: Sequence[Item], new: Sequence[Item], opener: str) -> list[Item]:
    """The history with the new turn. `opener` is the first letter of that turn's first role."""
    old_system, new_system = (list(takewhile(_is_system, items)) for items in (kept, new))
    history, turn = list(kept[len(old_system) :]), list(new[len(new_system) :])
    answer = list(takewhile(_is_reply, reversed(history)))
    calls_wait = any(map(_makes_call, answer))
    repeated = list(takewhile(_is_reply, turn)) if answer else []
    if any(map(_makes_call, repeated)):
        del history[len(history) - min(len(repeated), len(answer)) :]
    elif repeated or opener == "u":
        # An answer that the client repeats, or a fixed greeting, adds nothing.
        del turn[: len(repeated)]
        if calls_wait:
            history[-len(answer) :] = [as_item("assistant", "[A tool call was not carried out.]")]
    elif opener == "t" and not calls_wait and any(map(_makes_call, filter(_is_reply, history))):
        # The same results again: the client never got the answer to them.
        while not (_is_reply(history[-1]) and _makes_call(history[-1])):
            history.pop()
    return [*(new_system or old_system), *history, *turn]


def without_cache_markers(item: Item) -> Item:
    """An item as it is kept. Clients mark each newest message, and only four marks are allowed."""
    if not any(marker.encode() in bytes(item) for marker in CACHE_MARKERS):
        return item

    def without(value: object) -> object:
        if isinstance(value, list):
            return list(map(without, value))
        if not isinstance(value, dict):
            return value
        kept = {name: member for name, member in value.items() if name not in CACHE_MARKERS}
        return kept | {name: without(kept[name]) for name in ("content", "output") if name in kept}

    return msgspec.json.encode(without(msgspec.json.decode(item)))


def _read(item: Item) -> _Item:
    return msgspec.json.decode(item, type=_Item)


def _is_system(item: Item) -> bool:
    return _read(item).role in ("system", "developer")


def _is_reply(item: Item) -> bool:
    read = _read(item)
    return read.role == "assistant" if read.role else not str(read.type).endswith("_output")


def _makes_call(item: Item) -> bool:
    read = _read(item)
    return bool(read.tool_calls or read.call_id or _CALL.search(bytes(item)))
