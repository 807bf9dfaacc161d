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

import msgspec

from proxy.archive.search import bloom, spans
from proxy.archive.search.texts import TextValues, stored
from proxy.core.errors import StoreUnavailable
from proxy.stores.database import Connection, Database
from proxy.text.literal import words_in

_MOST_FEATURES = 12
_RECORDS_AT_ONCE = 64
_FINISHED = "SELECT id FROM search_indexes WHERE start = ? AND stop = ? AND lanes IS NOT NULL"
_one_at_a_time = threading.Lock()


class _Dropped(Exception):
    """Some of the text was erased while it was indexed, or another process finished first."""


def candidates(database: Database, span: range, words: Sequence[bytes]) -> Sequence[int]:
    """In order, the records of a span that may hold these words. With no index, that is all."""
    if not (features := bloom.features_of_phrase(words)[:_MOST_FEATURES]):
        return span
    with database.reading() as connection:
        index = _finished(connection, span)
    if index is None:
        with contextlib.suppress(StoreUnavailable):  # a full disk can still be searched
            index = ensure_index(database, span)
    if index is None:
        return span
    with database.reading() as connection:
        return _look_up(connection, index, span, features)


def _finished(connection: Connection, span: range) -> int | None:
    return next((row[0] for row in connection.execute(_FINISHED, (span.start, span.stop))), None)


def _look_up(
    connection: Connection, index: int, span: range, features: Sequence[int]
) -> Sequence[int]:
    lanes = -1
    for feature in features:
        sql = "SELECT bits FROM search_shards WHERE index_id = ? AND shard = ? ORDER BY sheet"
        shards = [bits for (bits,) in connection.execute(sql, (index, feature % bloom.SHARDS))]
        if not (lanes := lanes & bloom.lanes_with(feature, shards)):
            break
    lanes = bloom.wrapped(lanes)
    sql = f"SELECT unanswered, {'lanes' if lanes else 'NULL'} FROM search_indexes WHERE id = ?"
    if not (row := connection.execute(sql, (index,)).fetchone()):
        return span  # it was dropped meanwhile
    by_record = msgspec.msgpack.decode(zlib.decompress(row[1])) if lanes else {}
    found = {seq for seq, own in by_record.items() if int.from_bytes(own) & lanes}
    return sorted(found.union(msgspec.msgpack.decode(row[0])))


def ensure_index(database: Database, span: range) -> int | None:
    """The id of a span's index, which is made if need be. None if that was overtaken."""
    with _one_at_a_time:
        with database.reading() as connection:
            if index := _finished(connection, span):
                return index
        with contextlib.suppress(_Dropped):
            return _Builder(database, span).build()
    return None


class _Builder:
    """An index is entered before any text is read, so that whoever erases some can drop it."""

    def __init__(self, database: Database, span: range) -> None:
        self._database, self._span = database, span
        self._id = secrets.randbits(62) + 1

    def build(self) -> int:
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
        return self._id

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
