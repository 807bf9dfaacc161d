"""Expiring what the settings say not to keep."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from proxy.archive.conversations.linking import link_requests
from proxy.archive.erasing import remove
from proxy.archive.options import ArchiveOptions, Keep
from proxy.core.errors import StoreUnavailable
from proxy.stores.database import Database

_PAGE = 5000


@dataclass(frozen=True, slots=True)
class _Part:
    """The text of records, or their figures."""

    table: str
    size_queries: tuple[str, ...]


_TEXT = _Part(
    "prompts",
    (
        "SUM(LENGTH(data) + 80) FROM pieces",
        "SUM(LENGTH(question) + LENGTH(received) + COALESCE(LENGTH(sent), 0) + LENGTH(plan) "
        "+ LENGTH(inputs) + LENGTH(materials) + COALESCE(LENGTH(translated), 0)) FROM prompts",
        "SUM(LENGTH(answer) + LENGTH(error) + LENGTH(warnings) + LENGTH(notes) + LENGTH(body)) "
        "FROM responses",
        "SUM(LENGTH(bits)) FROM search_shards",
    ),
)
_FIGURES = _Part(
    "records",
    ('SUM(LENGTH(tenant || "user" || session || task || model || upstream) + 150) FROM records',),
)


@dataclass(frozen=True, slots=True)
class Pruned:
    records: int
    """How many went altogether."""
    texts: int
    """How many others lost their text."""


def prune(database: Database, options: ArchiveOptions) -> Pruned:
    """The caller holds the database's `upkeep`, and frees the space afterwards."""
    records = _expire(database, _FIGURES, options.keep_figures)
    if options.keep_text.days or options.keep_text.mb:
        # Links are made from the text, and outlive it. A full disk must still be pruned.
        with contextlib.suppress(StoreUnavailable):
            link_requests(database)
    return Pruned(records, _expire(database, _TEXT, options.keep_text))


def _expire(database: Database, part: _Part, keep: Keep) -> int:
    removed, keep_figures = 0, part is _TEXT
    if keep.days:
        old = _oldest(database, part, before=time.time() - keep.days * 86_400)
        removed += remove(database, old, keep_figures=keep_figures)
    # Records share pieces, so what a removal frees is known only afterwards.
    while keep.mb and (size := _size(database, part)) > (limit := keep.mb * 2**20):
        held = _number(database, f"COUNT(*) FROM {part.table}")
        # Half the excess at a time, as old records may be the large ones. Big archives take
        # a small step more, or the last few bytes would cost many rounds.
        step = int(held * (1 - limit / size) / 2) + held // 200 + 1
        oldest = islice(_oldest(database, part), step)
        if not (count := remove(database, oldest, keep_figures=keep_figures)):
            break
        removed += count
    return removed


def _oldest(database: Database, part: _Part, before: float = float("inf")) -> Iterator[int]:
    """Open records are left alone: their requests are still running."""
    sql = (
        f"SELECT p.seq FROM {part.table} p JOIN records r ON r.seq = p.seq "
        f"WHERE p.seq > ? AND r.created < ? AND r.state != 'open' ORDER BY p.seq LIMIT {_PAGE}"
    )
    after = 0
    while True:
        with database.reading() as connection:
            seqs = [seq for (seq,) in connection.execute(sql, (after, before))]
        if not seqs:
            return
        yield from seqs
        after = seqs[-1]


def _size(database: Database, part: _Part) -> int:
    return sum(_number(database, query) for query in part.size_queries)


def _number(database: Database, query: str) -> int:
    with database.reading() as connection:
        return int(connection.execute(f"SELECT {query}").fetchone()[0] or 0)
