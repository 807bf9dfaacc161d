"""The stretches of the archive that are indexed together. An index goes with any of its text."""

from collections.abc import Iterable

from proxy.stores.database import Connection

SIZES = (4096, 256)
"""In records. The newest are indexed in small spans, until there are enough for a large one."""


def span_around(seq: int, size: int) -> range:
    return range(seq - seq % size, seq - seq % size + size)


def spans_holding(seqs: Iterable[int]) -> set[range]:
    return {span_around(seq, size) for seq in seqs for size in SIZES}


def indexes_of(connection: Connection, spans: set[range]) -> list[int]:
    """The ids of these spans' indexes, finished or not."""
    sql = "SELECT id, start, stop FROM search_indexes WHERE start >= ? AND start <= ?"
    starts = [span.start for span in spans]
    rows = connection.execute(sql, (min(starts), max(starts)))
    return [index for index, start, stop in rows if range(start, stop) in spans]


def drop_indexes(connection: Connection, ids: Iterable[int]) -> None:
    for index in ids:
        connection.execute("DELETE FROM search_shards WHERE index_id = ?", (index,))
        connection.execute("DELETE FROM search_indexes WHERE id = ?", (index,))


def newest_seq(connection: Connection) -> int:
    return int(connection.execute("SELECT MAX(seq) FROM records").fetchone()[0] or 0)


def unindexed(connection: Connection) -> list[range]:
    """The large spans that are full, and have no finished index."""
    size = SIZES[0]
    sql = "SELECT start FROM search_indexes WHERE stop - start = ? AND unanswered IS NOT NULL"
    done = {start for (start,) in connection.execute(sql, (size,))}
    oldest = connection.execute("SELECT MIN(seq) FROM records").fetchone()[0] or 0
    starts = range(span_around(oldest, size).start, newest_seq(connection) - size + 2, size)
    return [span_around(start, size) for start in starts if start not in done]
