"""Telling a request that still runs from one whose process has died.

While a record is open, its worker keeps `total_ms` up to date. One that falls behind is marked
`interrupted`. If the worker was only held up, its next write puts the mark right.
"""

import time
from collections.abc import Sequence

from proxy.stores.database import Connection, Database, placeholders

PULSE = 1.0
_MOST_SILENCE = 5 * PULSE
_PER_STATEMENT = 500
_SILENT = "state = 'open' AND created + COALESCE(total_ms, 0) / 1000 < ?"


def vouch_for(connection: Connection, seqs: Sequence[int]) -> None:
    for start in range(0, len(seqs), _PER_STATEMENT):
        batch = seqs[start : start + _PER_STATEMENT]
        connection.execute(
            "UPDATE records SET state = 'open', total_ms = ROUND((? - created) * 1000) "
            f"WHERE seq IN ({placeholders(len(batch))})",
            (time.time(), *batch),
        )


def mark_interrupted(database: Database) -> None:
    since = (time.time() - _MOST_SILENCE,)
    with database.reading() as connection:
        found = connection.execute(f"SELECT 1 FROM records WHERE {_SILENT} LIMIT 1", since)
        if not found.fetchall():
            return
    with database.writing() as connection:
        connection.execute(f"UPDATE records SET state = 'interrupted' WHERE {_SILENT}", since)
