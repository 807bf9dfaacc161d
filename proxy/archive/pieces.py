"""Stores each part of a body once per tenant, however many requests repeat it.

A body is kept as a recipe that names its pieces by digest. So that a long conversation's recipe
stays short, each full run of 16 digests is a piece too, called a block. A block is written and
removed together with its members, so finding it proves that they are there.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import msgspec

from proxy.core.body import DIGEST_SIZE, Body, Item, digest, digest_each
from proxy.core.errors import StoreUnavailable
from proxy.stores.database import Connection, among

_BLOCK = 16
_INLINE = 1024
_SAMPLE = 200


class _Shared(msgspec.Struct, array_like=True, gc=False):
    """A recipe. A small body has none: it stands for itself."""

    head: bytes | list[bytes]
    tail: bytes | list[bytes]
    """The text around the items, in one piece or several."""
    separator: bytes
    blocks: list[bytes]
    rest: list[bytes]


_read_recipe = msgspec.msgpack.Decoder(bytes | _Shared).decode
_read_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def store(
    connection: Connection, tenant: str, bodies: Sequence[Body | None], beside: Iterable[bytes] = ()
) -> list[bytes | None]:
    """Write the pieces that are new, and return each body's recipe.

    `beside` are recipes that this tenant has stored, whose pieces need not be looked for.
    """
    pieces: dict[bytes, Item] = {}
    blocks: dict[bytes, tuple[Body, int]] = {}
    recipes = [
        msgspec.msgpack.encode(_take_apart(body, pieces, blocks)) if body else None
        for body in bodies
    ]
    if pieces:
        stored = {name for recipe in beside for names in references(recipe)[1:] for name in names}
        new = _absent(connection, tenant, pieces.keys() - stored)
        members: dict[bytes, Item] = {}
        for body, start in (blocks[name] for name in new if name in blocks):
            run = slice(start, start + _BLOCK)
            members.update(zip(body.digests[run], body.items[run], strict=True))
        pieces |= members
        connection.executemany(
            "INSERT INTO pieces VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [(tenant, name, bytes(pieces[name])) for name in {*new, *members} - stored],
        )
    return recipes


def _take_apart(
    body: Body, pieces: dict[bytes, Item], blocks: dict[bytes, tuple[Body, int]]
) -> bytes | _Shared:
    if len(body.data) <= _INLINE:
        return body.data
    large = _large_fields(body)
    head, tail = (_named(_cut_around(large, end), pieces) for end in (body.head, body.tail))
    recipe = _Shared(head, tail, body.separator, [], [])
    blocked = len(body.digests) // _BLOCK * _BLOCK
    for start in range(0, blocked, _BLOCK):
        block = b"".join(body.digests[start : start + _BLOCK])
        recipe.blocks.append(name := digest(block))
        pieces[name], blocks[name] = block, (body, start)
    recipe.rest += body.digests[blocked:]
    pieces.update(zip(recipe.rest, body.items[blocked:], strict=True))
    return recipe


def _large_fields(body: Body) -> list[msgspec.Raw]:
    """Such as tool schemas, which must not be stored again when a field beside them changes."""
    if len(body.head) + len(body.tail) <= _INLINE:
        return []
    try:
        # Without its items, a body is still JSON.
        fields = _read_fields(body.head + body.tail)
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return []
    return [value for value in fields.values() if len(value) > _INLINE]


def _cut_around(values: Sequence[msgspec.Raw], text: bytes) -> list[bytes]:
    """Pieces that join to `text`, with each of these values that it holds as one of them."""
    cuts = [0]
    for value in values:
        start = text.find(memoryview(value)[:_SAMPLE], cuts[-1])
        if start >= 0 and text.startswith(value, start):
            cuts += [start, start + len(value)]
    return [text[start:stop] for start, stop in pairwise([*cuts, len(text)])]


def _named(texts: Sequence[bytes], pieces: dict[bytes, Item]) -> list[bytes]:
    """The digests of these texts, which are added to `pieces`."""
    names = digest_each(texts)
    pieces.update(zip(names, texts, strict=True))
    return names


def _listed(names: bytes | list[bytes]) -> list[bytes]:
    return names if isinstance(names, list) else [names]


def _absent(connection: Connection, tenant: str, names: set[bytes]) -> set[bytes]:
    return names - {name for (name,) in _select(connection, "digest", tenant, list(names))}


def _select(
    connection: Connection, columns: str, tenant: str, names: Sequence[bytes]
) -> Iterator[tuple[bytes, ...]]:
    sql = f"SELECT {columns} FROM pieces WHERE tenant = ? AND digest"
    return among(connection, sql, names, tenant)


def present(connection: Connection, tenant: str, names: Sequence[bytes]) -> dict[bytes, bytes]:
    """Those of these pieces that are stored."""
    return {row[0]: row[1] for row in _select(connection, "digest, data", tenant, list({*names}))}


def fetch(connection: Connection, tenant: str, names: Sequence[bytes]) -> list[bytes]:
    found = present(connection, tenant, names)
    try:
        return [found[name] for name in names]
    except KeyError:
        raise StoreUnavailable("Part of this record's text is missing from the archive.") from None


def members(block: bytes) -> list[bytes]:
    return [block[at : at + DIGEST_SIZE] for at in range(0, len(block), DIGEST_SIZE)]


def load(connection: Connection, tenant: str, recipe: bytes) -> Body:
    shared = _read_recipe(recipe)
    if isinstance(shared, bytes):
        return Body.whole(shared)
    names = [*chain(*map(members, fetch(connection, tenant, shared.blocks))), *shared.rest]
    ends = (_listed(shared.head), _listed(shared.tail))
    head, tail = (b"".join(fetch(connection, tenant, end)) for end in ends)
    items = fetch(connection, tenant, names)
    data = b"".join((head, shared.separator.join(items), tail))
    return Body(data, head, items, names, shared.separator, tail)


def response(
    connection: Connection, tenant: str, body: bytes | None, recipe: bytes | None
) -> bytes:
    """A response's body, from its two columns. A large one is kept as a recipe."""
    return load(connection, tenant, recipe).data if recipe else body or b""


class Layout(NamedTuple):
    """What a recipe refers to."""

    inline: bytes
    """The text of a small body, which has no pieces."""
    ends: list[bytes]
    """The pieces around the items."""
    blocks: list[bytes]
    rest: list[bytes]
    """The items after those in blocks."""


def layout(recipe: bytes) -> Layout:
    shared = _read_recipe(recipe)
    if isinstance(shared, bytes):
        return Layout(shared, [], [], [])
    return Layout(b"", _listed(shared.head) + _listed(shared.tail), shared.blocks, shared.rest)


def references(recipe: bytes) -> tuple[bytes, list[bytes], list[bytes]]:
    """A recipe's own text if it is a small body, its plain pieces, and its blocks."""
    inline, ends, blocks, rest = layout(recipe)
    return inline, ends + rest, blocks
