"""Stores each part of a body once per tenant, however many requests repeat it.

A body is kept as a recipe that names its pieces by digest. So that a long conversation's recipe
stays short, each full run of 16 digests is a piece too, called a block. A block is written and
removed together with its members, so finding it proves that they are there.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import msgspec

from proxy.core.body import DIGEST_SIZE, Body, Item, digest
from proxy.core.errors import StoreUnavailable
from proxy.stores.database import Connection, placeholders

_BLOCK = 16
_INLINE = 1024
_PER_QUERY = 500


class _Shared(msgspec.Struct, array_like=True, gc=False):
    """A recipe. A small body has none: it stands for itself."""

    head: bytes
    tail: bytes
    separator: bytes
    blocks: list[bytes]
    rest: list[bytes]


_read_recipe = msgspec.msgpack.Decoder(bytes | _Shared).decode


def store(connection: Connection, tenant: str, bodies: Sequence[Body | None]) -> list[bytes | None]:
    """Write the pieces that are new, and return each body's recipe."""
    pieces: dict[bytes, Item] = {}
    blocks: dict[bytes, tuple[Body, int]] = {}
    recipes = [
        msgspec.msgpack.encode(_take_apart(body, pieces, blocks)) if body else None
        for body in bodies
    ]
    if pieces:
        new = _absent(connection, tenant, pieces)
        members: dict[bytes, Item] = {}
        for body, start in (blocks[name] for name in new if name in blocks):
            run = slice(start, start + _BLOCK)
            members.update(zip(body.digests[run], body.items[run], strict=True))
        pieces |= members
        connection.executemany(
            "INSERT INTO pieces VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [(tenant, name, bytes(pieces[name])) for name in {*new, *members}],
        )
    return recipes


def _take_apart(
    body: Body, pieces: dict[bytes, Item], blocks: dict[bytes, tuple[Body, int]]
) -> bytes | _Shared:
    if len(body.data) <= _INLINE:
        return body.data
    recipe = _Shared(digest(body.head), digest(body.tail), body.separator, [], [])
    pieces[recipe.head], pieces[recipe.tail] = body.head, body.tail
    blocked = len(body.digests) // _BLOCK * _BLOCK
    for start in range(0, blocked, _BLOCK):
        block = b"".join(body.digests[start : start + _BLOCK])
        recipe.blocks.append(name := digest(block))
        pieces[name], blocks[name] = block, (body, start)
    recipe.rest += body.digests[blocked:]
    pieces.update(zip(recipe.rest, body.items[blocked:], strict=True))
    return recipe


def _absent(connection: Connection, tenant: str, names: Iterable[bytes]) -> set[bytes]:
    missing = set(names)
    return missing - {name for (name,) in _select(connection, "digest", tenant, list(missing))}


def _select(
    connection: Connection, columns: str, tenant: str, names: Sequence[bytes]
) -> Iterator[tuple[bytes, ...]]:
    for start in range(0, len(names), _PER_QUERY):
        batch = names[start : start + _PER_QUERY]
        sql = f"SELECT {columns} FROM pieces WHERE tenant = ? AND digest IN "
        yield from connection.execute(f"{sql}({placeholders(len(batch))})", (tenant, *batch))


def fetch(connection: Connection, tenant: str, names: Sequence[bytes]) -> list[bytes]:
    found = {row[0]: row[1] for row in _select(connection, "digest, data", tenant, list({*names}))}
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
    head, tail, *items = fetch(connection, tenant, [shared.head, shared.tail, *names])
    data = b"".join((head, shared.separator.join(items), tail))
    return Body(data, head, items, names, shared.separator, tail)


def references(recipe: bytes) -> tuple[bytes, list[bytes], list[bytes]]:
    """A recipe's own text if it is a small body, its plain pieces, and its blocks."""
    shared = _read_recipe(recipe)
    if isinstance(shared, bytes):
        return shared, [], []
    return b"", [shared.head, shared.tail, *shared.rest], shared.blocks
