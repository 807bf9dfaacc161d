"""A request's history, boiled down to what stays the same when a client sends it again."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from typing import NamedTuple

from proxy.archive import pieces
from proxy.archive.piece_values import PieceValues
from proxy.core.body import Item
from proxy.core.errors import BadRequest
from proxy.dialects.readable import decoded, readable_in, role_of
from proxy.dialects.registry import DIALECTS
from proxy.dialects.responses.chains import history_named_in
from proxy.stores.database import Connection

_MARK = 8
_TELLING_LENGTH = 40


class Signature(NamedTuple):
    """A list of messages without its system text, thinking, ids, spacing and cache markers."""

    roles: str = ""
    """A letter for each message: `u` for the client's, `a` for the model's.

    It is a capital where the text is too long to have been said twice by chance.
    """
    marks: bytes = b""
    """A digest of each message, all of one size."""
    follows: bytes = b""
    """The name of an earlier history that the provider holds."""

    def marks_of(self, start: int, stop: int) -> bytes:
        return self.marks[max(start, 0) * _MARK : stop * _MARK]

    def said(self, start: int, stop: int) -> bytes:
        """A digest of some messages that is the same however their parts are grouped."""
        return _sum([self.marks_of(at, at + 1) for at in range(start, stop)])


def signature_of(items: Iterable[Item]) -> Signature:
    return _joined(_of_item(bytes(item)) for item in items)


def _of_item(data: bytes) -> Signature:
    item = decoded(data)
    role = role_of(item)
    parts = readable_in(item) if role != "s" else []
    texts = ["".join(part.text.split()) for part in parts if part.kind not in ("thinking", "id")]
    if not any(texts):
        return Signature()
    digests = [blake2b(text.encode(), digest_size=_MARK).digest() for text in texts if text]
    role = "a" if role == "a" else "u"
    is_long = sum(map(len, texts)) >= _TELLING_LENGTH
    return Signature(role.upper() if is_long else role, _sum(digests))


def _sum(digests: Iterable[bytes]) -> bytes:
    return (sum(map(int.from_bytes, digests)) % (1 << 8 * _MARK)).to_bytes(_MARK)


def _joined(signatures: Iterable[Signature]) -> Signature:
    roles, marks, _ = zip(Signature(), *signatures, strict=True)
    return Signature("".join(roles), b"".join(marks))


class Signatures:
    """The signatures of archived requests. A message that many of them repeat is read once."""

    def __init__(self) -> None:
        self._items = PieceValues(_of_item, _joined)
        self._ends = PieceValues(history_named_in, b"".join)

    def of(
        self, connection: Connection, requests: Sequence[tuple[str, str, bytes | None]]
    ) -> list[Signature]:
        """A request is a tenant, a dialect and a recipe. With no text, its signature is empty."""
        layouts = [pieces.layout(recipe) if recipe else None for _, _, recipe in requests]
        listed = [(r[0], each) for r, each in zip(requests, layouts, strict=True) if each]
        self._items.load(connection, [(tenant, x.rest, x.blocks) for tenant, x in listed])
        self._ends.load(connection, [(tenant, x.ends, []) for tenant, x in listed])
        signatures = []
        for (tenant, dialect, recipe), layout in zip(requests, layouts, strict=True):
            if layout and (items := layout.blocks + layout.rest):
                signature = self._items.of(items)._replace(follows=self._ends.of(layout.ends))
            else:
                data = pieces.load(connection, tenant, recipe).data if recipe else b"{}"
                signature = _of_body(dialect, data)
            signatures.append(signature)
        return signatures


def _of_body(dialect: str, data: bytes) -> Signature:
    try:
        items = DIALECTS[dialect].parse(data).items
    except BadRequest:
        return Signature()
    return signature_of(items)._replace(follows=history_named_in(data))
