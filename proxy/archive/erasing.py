"""Removing records, and the pieces that only they used, beside a running server.

Records go in small transactions, and a piece goes with the last record that refers to it. So at
every moment, and after a crash, each record is whole and no piece is left without a record.
"""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from proxy.archive import pieces
from proxy.archive.filter import Filter
from proxy.archive.reader import ArchiveReader
from proxy.archive.search.spans import drop_indexes, indexes_of, spans_holding
from proxy.stores.database import Connection, Database, placeholders

_ROUND = 50_000
"""Records whose pieces are held in memory together. Each round reads the remaining recipes."""
_PER_TRANSACTION = 100
_PAGE = 500
_QUICK_TO_REWRITE = 128 << 20
_TEXT_TABLES = ("responses", "prompts", "turn_keys")
_RECIPES = (
    "SELECT p.seq, r.tenant, r.state, p.received, p.sent, p.plan, p.inputs, p.materials, "
    "p.translated, a.recipe FROM prompts p JOIN records r ON r.seq = p.seq "
    "LEFT JOIN responses a ON a.seq = p.seq"
)

_Piece = tuple[str, bytes]
"""A tenant and a digest."""


def erase(database: Database, wanted: Filter) -> int:
    """Remove the matching records with their text, and give their number. See `remove`."""
    found = ArchiveReader(database).select(wanted, newest_first=False)
    return remove(database, (listed.seq for listed in found))


def wipe(database: Database) -> None:
    """Free the space of all deleted rows, and remove their traces if that is quick."""
    # This comes first, as rewriting needs room on the disk.
    database.compact()
    if not caveat(database):
        database.rewrite()


def caveat(database: Database) -> str:
    """What to tell someone who has erased data, if `wipe` cannot finish the job unasked."""
    if database.size() <= _QUICK_TO_REWRITE:
        return ""
    return (
        "Fragments may remain in unused parts of a database this large. "
        "`ctxmode prune --rewrite` removes them, but holds up requests while it runs."
    )


def remove(database: Database, seqs: Iterable[int], *, keep_figures: bool = False) -> int:
    """Remove records, oldest first. The caller holds `upkeep`, and frees the space."""
    tables = _TEXT_TABLES if keep_figures else (*_TEXT_TABLES, "turns", "records")
    count, remaining = 0, iter(seqs)
    while chosen := list(islice(remaining, _ROUND)):
        _Round(database, chosen).remove_from(tables)
        count += len(chosen)
    return count


class _Round:
    """The removal of some records, and of the pieces that no other record uses."""

    def __init__(self, database: Database, seqs: Sequence[int]) -> None:
        self._database = database
        self._chosen = set(seqs)
        self._batches = [
            seqs[at : at + _PER_TRANSACTION] for at in range(0, len(seqs), _PER_TRANSACTION)
        ]
        self._doomed: set[_Piece] = set()
        self._tenants: set[str] = set()
        self._spared_blocks: set[_Piece] = set()
        self._read_up_to = 0
        self._running: list[int] = []

    def remove_from(self, tables: Sequence[str]) -> None:
        with self._database.reading() as connection:
            last_used = self._last_uses(connection)
            self._spare_what_others_use(connection)
            indexes = indexes_of(connection, spans_holding(self._chosen))
        for index in indexes:
            with self._in_turn() as connection:
                drop_indexes(connection, [index])
        for batch, used in zip(self._batches, last_used, strict=True):
            with self._in_turn() as connection:
                # Meanwhile a request may have taken up a doomed piece, or a search indexed it.
                self._spare_what_others_use(connection)
                drop_indexes(connection, indexes_of(connection, spans_holding(batch)))
                for table in tables:
                    sql = f"DELETE FROM {table} WHERE seq IN ({placeholders(len(batch))})"
                    connection.execute(sql, batch)
                sql = "DELETE FROM pieces WHERE tenant = ? AND digest = ?"
                connection.executemany(sql, used & self._doomed)

    @contextlib.contextmanager
    def _in_turn(self) -> Iterator[Connection]:
        with self._database.writing() as connection:
            started = time.monotonic()
            yield connection
        # SQLite keeps no queue of writers: the server gets its turn only if we stand back.
        time.sleep(time.monotonic() - started)

    def _last_uses(self, connection: Connection) -> list[set[_Piece]]:
        """For each batch, the pieces that no later batch refers to."""
        last_used, opened = [], set[_Piece]()
        for batch in reversed(self._batches):
            sql = f"{_RECIPES} WHERE p.seq IN ({placeholders(len(batch))})"
            rows = connection.execute(sql, batch).fetchall()
            last_used.append(set(_pieces_of(connection, rows, opened)) - self._doomed)
            self._doomed |= last_used[-1]
            self._tenants.update(row[1] for row in rows)
        return last_used[::-1]

    def _spare_what_others_use(self, connection: Connection) -> None:
        # A running request can still add its answer or translation, so it is read again.
        was_running, self._running = self._running, []
        for at in range(0, len(was_running), _PAGE):
            batch = was_running[at : at + _PAGE]
            sql = f"{_RECIPES} WHERE p.seq IN ({placeholders(len(batch))})"
            self._spare(connection, connection.execute(sql, batch).fetchall())
        sql = f"{_RECIPES} WHERE p.seq > ? ORDER BY p.seq LIMIT {_PAGE}"
        while self._doomed and (rows := connection.execute(sql, (self._read_up_to,)).fetchall()):
            self._spare(connection, rows)
            self._read_up_to = rows[-1][0]

    def _spare(self, connection: Connection, rows: Sequence[Any]) -> None:
        others = [row for row in rows if row[0] not in self._chosen and row[1] in self._tenants]
        self._running += [seq for seq, _, state, *_ in others if state == "open"]
        self._doomed.difference_update(_pieces_of(connection, others, self._spared_blocks))


def _pieces_of(
    connection: Connection,
    rows: Iterable[tuple[int, str, str, *tuple[bytes | None, ...]]],
    opened: set[_Piece],
) -> Iterator[_Piece]:
    """What rows of `_RECIPES` refer to, but for the blocks in `opened`, which this adds to."""
    for _, tenant, _, *recipes in rows:
        for recipe in filter(None, dict.fromkeys(recipes)):
            _, names, blocks = pieces.references(recipe)
            blocks = [name for name in blocks if (tenant, name) not in opened]
            opened.update((tenant, name) for name in blocks)
            for block in pieces.fetch(connection, tenant, blocks):
                names += pieces.members(block)
            yield from ((tenant, name) for name in (*names, *blocks))
