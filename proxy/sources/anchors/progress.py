"""The dynamic state of tasks, in the durable store. Every call blocks."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from proxy.sources.anchors.anchor import Term
from proxy.sources.anchors.wording import Flag, key_of
from proxy.stores.database import Connection, Database

_MOST_LEARNED = 5_000
_USER = 'tenant = ? AND task = ? AND "user" = ?'
_RUN = f"{_USER} AND session = ? AND mode = ?"
_SAVE = (
    'INSERT INTO anchor_segments (tenant, task, "user", session, mode, number, input, body) '
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?) "
    'ON CONFLICT (tenant, task, "user", session, mode, number) '
    "DO UPDATE SET input = excluded.input, body = excluded.body"
)


class Run(NamedTuple):
    """One sequence of segments. A user's runs of a task share the renderings that they learn."""

    tenant: str
    task: str
    user: str
    session: str
    mode: str


class Segment(msgspec.Struct, frozen=True):
    """All that is kept of an output."""

    record: str
    summary: str
    ending: str
    """Empty if the output was not used."""
    flags: tuple[Flag, ...] = ()


class Progress:
    def __init__(self, database: Database) -> None:
        self._database = database

    def position(
        self, run: Run, input: str, number: int | None
    ) -> tuple[int, list[tuple[int, Segment]]]:
        """A segment's number, and the two finished ones before it, oldest first."""
        with self._database.reading() as connection:
            number = number or _number(connection, run, input)
            rows = connection.execute(
                f"SELECT number, body FROM anchor_segments WHERE {_RUN} AND number < ? "
                "ORDER BY number DESC LIMIT 2",
                (*run, number),
            ).fetchall()
        return number, [(n, msgspec.json.decode(body, type=Segment)) for n, body in rows[::-1]]

    def learned(self, run: Run) -> list[Term]:
        sql = f"SELECT source, target FROM anchor_terms WHERE {_USER} ORDER BY term"
        with self._database.reading() as connection:
            rows = connection.execute(sql, run[:3]).fetchall()
        return [Term(source, target, approved=False) for source, target in rows]

    def learn(self, run: Run, terms: Iterable[Term]) -> None:
        """The first rendering of a term stands."""
        rows = [(*run[:3], key_of(term.source), term.source, term.target) for term in terms]
        with self._database.writing() as connection:
            sql = f"SELECT COUNT(*) FROM anchor_terms WHERE {_USER}"
            (count,) = connection.execute(sql, run[:3]).fetchone()
            connection.executemany(
                'INSERT INTO anchor_terms (tenant, task, "user", term, source, target) '
                "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                rows[: max(_MOST_LEARNED - count, 0)],
            )

    def advance(self, run: Run, input: str, number: int | None, segment: Segment) -> int:
        """Record a segment and return its number. A retry takes the place of the earlier try."""
        with self._database.writing() as connection:
            number = number or _number(connection, run, input)
            connection.execute(_SAVE, (*run, number, input, msgspec.json.encode(segment)))
        return number

    def segments(self, run: Run) -> list[Segment]:
        with self._database.reading() as connection:
            sql = f"SELECT body FROM anchor_segments WHERE {_RUN} ORDER BY number"
            rows = connection.execute(sql, run).fetchall()
        return [msgspec.json.decode(body, type=Segment) for (body,) in rows]

    def restart(self, run: Run, segments: Mapping[int, Segment]) -> None:
        """Leave a run with only these segments, by number."""
        rows = [(*run, number, "", msgspec.json.encode(each)) for number, each in segments.items()]
        with self._database.writing() as connection:
            connection.execute(f"DELETE FROM anchor_segments WHERE {_RUN}", run)
            connection.executemany(_SAVE, rows)


def _number(connection: Connection, run: Run, input: str) -> int:
    """The number that this input had before, or else the next one."""
    newest = f"SELECT MAX(number) FROM anchor_segments WHERE {_RUN}"
    sql = f"SELECT COALESCE(({newest} AND input = ?), ({newest}) + 1, 1)"
    number: int = connection.execute(sql, (*run, input, *run)).fetchone()[0]
    return number
