"""Finding text in archived requests, which are stored as JSON and in pieces."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from proxy.archive import pieces
from proxy.stores.database import Connection

Row = tuple[str, bytes | None, bytes | None, str | None, int]
"""A record's tenant, the recipes of its request and its prompt, its answer, and its `seq`."""

_MOST_REMEMBERED = 200_000
_PIECES_AT_ONCE = 200


class Needle:
    """Text to look for in JSON, in any case of ASCII letters and the usual cases of others."""

    def __init__(self, text: str) -> None:
        # A client may write 你 as itself or as \u4f60.
        self._spellings = {
            json.dumps(variant, ensure_ascii=escaped)[1:-1].encode(errors="replace").lower()
            for escaped in (False, True)
            for variant in (text, text.lower(), text.upper(), text.title(), text.capitalize())
        }

    def is_in(self, data: bytes) -> bool:
        return any(map(data.lower().__contains__, self._spellings))


class TextSearch:
    """One search of the archive. Each shared piece is looked at once."""

    def __init__(self, text: str) -> None:
        self._text = text.lower()
        self._needle = Needle(text)
        # A piece is named for its content, so what is known of it holds for every tenant.
        self._seen: set[bytes] = set()
        self._holding: set[bytes] = set()

    def matches(self, connection: Connection, rows: Sequence[Row]) -> list[int]:
        """The `seq` of each row that holds the text. Their pieces are fetched together."""
        if len(self._seen) > _MOST_REMEMBERED:
            self._seen, self._holding = set(), set()
        found, undecided = set(), {}
        wanted: defaultdict[str, tuple[set[bytes], set[bytes]]] = defaultdict(
            lambda: (set(), set())
        )
        for tenant, received, sent, answer, seq in rows:
            if answer and self._text in answer.lower():
                found.add(seq)
                continue
            undecided[seq] = names = list[bytes]()
            for recipe in filter(None, {received, sent}):
                inline, plain, blocks = pieces.references(recipe)
                if not inline:
                    names += plain + blocks
                    wanted[tenant][0].update(plain)
                    wanted[tenant][1].update(blocks)
                elif self._needle.is_in(inline):
                    found.add(seq)
        for tenant, (plain_names, block_names) in wanted.items():
            self._look_at(connection, tenant, plain_names, block_names)
        found.update(seq for seq, names in undecided.items() if not self._holding.isdisjoint(names))
        return list(found)

    def _look_at(
        self, connection: Connection, tenant: str, plain: set[bytes], blocks: set[bytes]
    ) -> None:
        opened = {
            name: pieces.members(data) for name, data in self._new(connection, tenant, blocks)
        }
        texts = self._new(connection, tenant, plain.union(*opened.values()))
        self._holding.update(name for name, data in texts if self._needle.is_in(data))
        self._holding.update(
            [n for n, held in opened.items() if not self._holding.isdisjoint(held)]
        )

    def _new(
        self, connection: Connection, tenant: str, names: set[bytes]
    ) -> Iterator[tuple[bytes, bytes]]:
        new = list(names - self._seen)
        self._seen.update(new)
        for start in range(0, len(new), _PIECES_AT_ONCE):
            batch = new[start : start + _PIECES_AT_ONCE]
            yield from zip(batch, pieces.fetch(connection, tenant, batch), strict=True)
