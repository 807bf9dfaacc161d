"""A piece without its text, and its message again from the request that brings that text.

A client sends its whole history each time, so a copy of it would only take memory.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from operator import getitem
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from proxy.core.body import Item
from proxy.core.conversation import Message
from proxy.core.protocols import Places, TextPath
from proxy.dialects.pieces import Piece

_DEEPEST = 5


def outlined(pieces: tuple[Piece, ...], item: Any) -> tuple[Piece, ...]:
    """The pieces that were read from this decoded item, with places instead of their text."""
    # An attachment is large, and would be decoded again along with the text.
    if any(piece.message.media for piece in pieces):
        return pieces
    paths: dict[int, TextPath] = {}
    _find_texts(item, (), paths)
    return tuple([_outline(piece, paths) for piece in pieces])


@lru_cache(256)
def shared(places: Places) -> tuple[Places, tuple[str, ...]]:
    """One copy of these places for all outlines, and the parts that those have.

    The parts are no strings, so that reading an outline's text fails and never finds it empty.
    """
    return places, cast("tuple[str, ...]", (None,) * len(places))


def _outline(piece: Piece, paths: dict[int, TextPath]) -> Piece:
    try:
        places, blanks = shared(tuple([paths[id(part)] for part in piece.message.parts]))
    except KeyError:  # the dialect made that text up
        return piece
    return replace(piece, message=replace(piece.message, parts=blanks), places=places)


def _find_texts(value: object, path: TextPath, paths: dict[int, TextPath]) -> None:
    if isinstance(value, str):
        paths[id(value)] = path
    elif isinstance(value, dict | list) and len(path) < _DEEPEST:
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            _find_texts(member, (*path, step), paths)


class Texts(dict[int, Message]):
    """By position, the whole message of each piece. It is read when it is first needed."""

    def __init__(
        self, pieces: Sequence[Piece], items: Sequence[int], item_at: Callable[[int], Item]
    ) -> None:
        self._pieces, self._items, self._item_at = pieces, items, item_at
        self._decoded: dict[int, Any] = {}
        """An item can hold many pieces."""

    def __missing__(self, position: int) -> Message:
        piece, at = self._pieces[position], self._items[position]
        message = piece.message
        if piece.places:
            if (item := self._decoded.get(at)) is None:
                item = self._decoded[at] = msgspec.json.decode(self._item_at(at))
            parts = [reduce(getitem, path, item) for path in piece.places]
            message = replace(message, parts=tuple(parts))
        self[position] = message
        return message
