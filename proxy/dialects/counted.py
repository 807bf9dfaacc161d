"""What another worker is told of a piece, and the piece again from that."""

from collections.abc import Sequence
from typing import cast

from msgspec.structs import replace

from proxy.core.conversation import Message
from proxy.core.protocols import Counted
from proxy.dialects.outlines import shared
from proxy.dialects.pieces import ROLES, Kind, Piece


class _NoCount:
    """The tokenizer for an item whose counts are known already."""

    name = "none"

    def count(self, text: str) -> int:
        return 0


NO_COUNT = _NoCount()
_SPOKEN = "sumw"


def counted(piece: Piece) -> Counted:
    message = piece.message
    sizes = message.tokens, message.overhead, message.pictures.tokens
    if piece.kind in _SPOKEN and piece.places:
        outline = piece.kind, message.form, message.digest, piece.blocks, piece.places
        if _piece(outlined := Counted(*sizes, outline)) == piece:
            return outlined
    return Counted(*sizes)


def from_outline(counts: Sequence[Counted]) -> tuple[Piece, ...] | None:
    """An item's one piece, if the item need not be read for it."""
    return (_piece(counts[0]),) if len(counts) == 1 and counts[0].outline else None


def with_counts(piece: Piece, counts: Counted) -> Piece:
    """A piece that was read with `NO_COUNT`, at its true size."""
    pictures = piece.message.pictures
    if counts.in_pictures != pictures.tokens:
        pictures = pictures._replace(tokens=counts.in_pictures)
    sized = replace(
        piece.message, tokens=counts.tokens, overhead=counts.overhead, pictures=pictures
    )
    return replace(piece, message=sized)


def _piece(counts: Counted) -> Piece:
    assert counts.outline
    kind, form, digest, blocks, places = counts.outline
    places, blanks = shared(places)
    message = Message(ROLES[kind], blanks, digest, counts.tokens, counts.overhead, form=form)
    return Piece(cast("Kind", kind), message, blocks, places=places)
