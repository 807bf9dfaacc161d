"""A piece without its text, for another worker, and the piece again from that and its item."""

from collections.abc import Sequence
from typing import cast

import msgspec
from msgspec.structs import replace

from proxy.core.body import Item
from proxy.core.conversation import Message
from proxy.core.protocols import Counted
from proxy.dialects.pieces import ROLES, Kind, Piece


class _Words(msgspec.Struct, gc=False):
    """In every dialect, most of a chat's items are a role and a string."""

    content: str


class _NoCount:
    """The tokenizer for an item whose counts are known already."""

    name = "none"

    def count(self, text: str) -> int:
        return 0


NO_COUNT = _NoCount()
_SPOKEN = "sumw"
_read_words = msgspec.json.Decoder(_Words).decode


def counted(piece: Piece) -> Counted:
    message = piece.message
    sizes = message.tokens, message.overhead, message.pictures.tokens
    if piece.kind in _SPOKEN and len(message.parts) == 1:
        outlined = Counted(*sizes, (piece.kind, message.form, message.digest, piece.blocks))
        if _filled_in(outlined, message.parts[0]) == piece:
            return outlined
    return Counted(*sizes)


def from_outline(item: Item, counts: Sequence[Counted]) -> tuple[Piece, ...] | None:
    """The item's one piece, if nothing but its text has to be read."""
    if len(counts) != 1 or not counts[0].outline:
        return None
    try:
        return (_filled_in(counts[0], _read_words(item).content),)
    except msgspec.ValidationError:  # the text is in a list
        return None


def with_counts(piece: Piece, counts: Counted) -> Piece:
    """A piece that was read with `NO_COUNT`, at its true size."""
    pictures = piece.message.pictures
    if counts.in_pictures != pictures.tokens:
        pictures = pictures._replace(tokens=counts.in_pictures)
    sized = replace(
        piece.message, tokens=counts.tokens, overhead=counts.overhead, pictures=pictures
    )
    return replace(piece, message=sized)


def _filled_in(counts: Counted, text: str) -> Piece:
    assert counts.outline
    kind, form, digest, blocks = counts.outline
    message = Message(ROLES[kind], (text,), digest, counts.tokens, counts.overhead, form=form)
    return Piece(cast("Kind", kind), message, blocks)
