"""The index of one span of records, which tells those that may hold a phrase.

It holds no text, only Bloom filters (`bloom.py`) and, for each record, the lanes that its text
went into. So a piece that many records share is indexed once. Nothing is indexed while a request is
served: the first search that needs an index makes it, unless the server has found the time before.
"""

import contextlib
import functools
import secrets
import threading
import zlib
from collections.abc import Iterable, Sequence
from operator import or_
from typing import NamedTuple

import msgspec

from proxy.archive.search import bloom, spans
from proxy.archive.search.texts import TextValues, stored
from proxy.core.errors import StoreUnavailable
from proxy.stores.database import Connection, Database
from proxy.text.literal import words_in

_MOST_FEATURES = 12
_RECORDS_AT_ONCE = 64
_FINISHED = "SELECT start, stop, id, unanswered FROM search_indexes WHERE unanswered IS NOT NULL"
_one_at_a_time = threading.Lock()


class _Dropped(Exception):
    """Some of the text was erased while it was indexed, or another process finished first."""


class _Index(NamedTuple):
    id: int
    unanswered: list[int]
    """The records whose answers came too late for it."""


class Lookup:
    """Asks one span after another for some words."""

    def __init__(self, database: Database, words: Sequence[bytes]) -> None:
        self._database = database
        self._features = bloom.features_of_phrase(words)[:_MOST_FEATURES]
        self._indexes: dict[range, _Index] = {}

    def candidates(self, span: range) -> Sequence[int]:
        """The records that may hold the words. With no index, that is all."""
        if not self._features:
            return span
        if span not in self._indexes:
            with contextlib.suppress(StoreUnavailable):  # a full disk can still be searched
                ensure_index(self._database, span)
            self._indexes = _finished(self._database)
        with self._database.reading() as connection:
            index = self._indexes.get(span)
            found = index and self._look_up(connection, index)
        return span if found is None else found

    def _look_up(self, connection: Connection, index: _Index) -> list[int] | None:
        """None if the index was dropped meanwhile."""
        lanes = -1
        for feature in self._features:
            sql = "SELECT bits FROM search_shards WHERE index_id = ? AND shard = ? ORDER BY sheet"
            if not (rows := connection.execute(sql, (index.id, feature % bloom.SHARDS)).fetchall()):
                return None
            if not (lanes := lanes & bloom.lanes_with(feature, [bits for (bits,) in rows])):
                return index.unanswered
        sql = "SELECT lanes FROM search_indexes WHERE id = ?"
        if not (row := connection.execute(sql, (index.id,)).fetchone()):
            return None
        lanes, by_record = bloom.wrapped(lanes), msgspec.msgpack.decode(zlib.decompress(row[0]))
        found = {seq for seq, own in by_record.items() if int.from_bytes(own) & lanes}
        return list(found.union(index.unanswered))


def _finished(database: Database) -> dict[range, _Index]:
    with database.reading() as connection:
        return {
            range(start, stop): _Index(index, msgspec.msgpack.decode(unanswered))
            for start, stop, index, unanswered in connection.execute(_FINISHED)
        }


def ensure_index(database: Database, span: range) -> None:
    """Index a span, unless that has been done. This gives up if it is overtaken."""
    if span in _finished(database):
        return
    with _one_at_a_time, contextlib.suppress(_Dropped):
        if span not in _finished(database):
            _Builder(database, span).build()


class _Builder:
    """An index is entered before any text is read, so that whoever erases some can drop it."""

    def __init__(self, database: Database, span: range) -> None:
        self._database, self._span = database, span
        self._id = secrets.randbits(62) + 1

    def build(self) -> None:
        span, sheets = self._span, bloom.Sheets(self._store_sheet)
        with self._database.writing() as connection:
            sql = "INSERT INTO search_indexes (id, start, stop) VALUES (?, ?, ?)"
            connection.execute(sql, (self._id, span.start, span.stop))
        texts = TextValues(lambda text: sheets.add(words_in(text)), _union, with_ids=True)
        by_record, unanswered = {}, []
        for start in span[::_RECORDS_AT_ONCE]:
            within = (start, min(start + _RECORDS_AT_ONCE, span.stop))
            with self._database.reading() as connection:
                records = stored(connection, "r.seq >= ? AND r.seq < ?", within)
                for record, lanes in zip(records, texts.of(connection, records), strict=True):
                    by_record[record.seq] = lanes.to_bytes((lanes.bit_length() + 7) // 8)
            unanswered += [record.seq for record in records if record.awaits_answer]
        sheets.finish()
        self._finish(zlib.compress(msgspec.msgpack.encode(by_record), 1), unanswered)

    def _store_sheet(self, sheet: int, shards: list[bytes]) -> None:
        with self._database.writing() as connection:
            self._check_entered(connection)
            rows = [(self._id, shard, sheet, bits) for shard, bits in enumerate(shards)]
            connection.executemany("INSERT INTO search_shards VALUES (?, ?, ?, ?)", rows)

    def _finish(self, lanes: bytes, unanswered: list[int]) -> None:
        """It takes the place of any other index within its span."""
        with self._database.writing() as connection:
            self._check_entered(connection)
            sql = "UPDATE search_indexes SET unanswered = ?, lanes = ? WHERE id = ?"
            connection.execute(sql, (msgspec.msgpack.encode(unanswered), lanes, self._id))
            sql = "SELECT id FROM search_indexes WHERE start >= ? AND stop <= ? AND id != ?"
            others = connection.execute(sql, (self._span.start, self._span.stop, self._id))
            spans.drop_indexes(connection, [index for (index,) in others])

    def _check_entered(self, connection: Connection) -> None:
        sql = "SELECT 1 FROM search_indexes WHERE id = ?"
        if not connection.execute(sql, (self._id,)).fetchall():
            raise _Dropped


def _union(lanes: Iterable[int]) -> int:
    return functools.reduce(or_, lanes, 0)
