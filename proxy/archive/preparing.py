"""Linking and indexing ahead of time, which the next reader would otherwise wait for."""

from proxy.archive.conversations.linking import link_requests, unlinked
from proxy.archive.search import spans
from proxy.archive.search.index import ensure_index
from proxy.stores.database import Database


def backlog(database: Database) -> tuple[int, int]:
    """The newest record's `seq`, and how many records wait, if they are enough for a large span."""
    with database.reading() as connection:
        newest, unindexed = spans.newest_seq(connection), sum(map(len, spans.unindexed(connection)))
    waiting = unindexed or unlinked(database)
    return newest, waiting if waiting >= spans.SIZES[0] else 0


def prepare(database: Database) -> None:
    with database.reading() as connection:
        waiting = spans.unindexed(connection)
    # A search that runs meanwhile starts from the other end.
    for span in waiting:
        ensure_index(database, span)
    link_requests(database)
