"""Looking records up."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from proxy.archive import pieces
from proxy.archive.record import COLUMNS, Inputs, Outcome, Prompt, Record
from proxy.archive.search import TextSearch
from proxy.core.errors import BadRequest, NotFound
from proxy.core.material import Material
from proxy.core.plan import Decision
from proxy.stores.database import Database

_RECORD = ", ".join(f'r."{name}"' for name in COLUMNS)
_PAGE = 500


@dataclass(frozen=True, slots=True)
class Filter:
    """Which records. Each field that is set must match."""

    mode: str | None = None
    model: str | None = None
    tenant: str | None = None
    user: str | None = None
    session: str | None = None
    task: str | None = None
    state: str | None = None
    origin: str | None = None
    parent: str | None = None
    since: float | None = None
    until: float | None = None
    search: str | None = None
    """Text anywhere in the request, the prompt or the answer."""

    def conditions(self) -> tuple[list[str], list[object]]:
        """SQL for all but `search`, on `records r`."""
        exact = ("model", "tenant", "user", "session", "task", "state", "origin", "parent")
        tests: dict[str, object] = {f'r."{name}" = ?': getattr(self, name) for name in exact}
        tests |= {"r.created >= ?": self.since, "r.created < ?": self.until}
        # `budget` finds `budget, cache` too.
        tests["', ' || r.mode || ',' LIKE ?"] = self.mode and f"%, {self.mode},%"
        given = {test: value for test, value in tests.items() if value is not None}
        return list(given), list(given.values())


@dataclass(frozen=True, slots=True)
class Listed:
    record: Record
    seq: int
    question: str | None
    """None when the record has no text."""


class ArchiveReader:
    def __init__(self, database: Database) -> None:
        self._database = database

    def select(
        self, wanted: Filter, *, newest_first: bool = True, after: int | None = None
    ) -> Iterator[Listed]:
        """Matching records, fetched a page at a time. `after` is the `seq` to go on from."""
        conditions, values = wanted.conditions()
        conditions.append("r.seq < ?" if newest_first else "r.seq > ?")
        texts = ", p.received, p.sent, a.answer" if wanted.search else ""
        sql = (
            f"SELECT {_RECORD}, r.seq, p.question{texts} FROM records r "
            "LEFT JOIN prompts p ON p.seq = r.seq "
            f"{'LEFT JOIN responses a ON a.seq = r.seq' if wanted.search else ''} "
            f"WHERE {' AND '.join(conditions)} "
            f"ORDER BY r.seq {'DESC' if newest_first else 'ASC'} LIMIT {_PAGE}"
        )
        if after is None:
            after = 2**62 if newest_first else 0
        with self._database.reading() as connection:
            search = TextSearch(connection, wanted.search) if wanted.search else None
            while rows := connection.execute(sql, (*values, after)).fetchall():
                for row in rows:
                    after, question, *text = row[len(COLUMNS) :]
                    if search is None or search.matches(row[2], text[:2], text[2]):
                        yield Listed(_record(row), after, question)

    def find(self, name: str) -> Record:
        """The record with this id or unique prefix. `last` is the newest that a caller sent."""
        if name == "last":
            for listed in self.select(Filter(origin="request")):
                return listed.record
            raise NotFound("The archive is empty. Is this the server's data folder?")
        rows = []
        if re.fullmatch("[0-9a-f]+", prefix := name.lower()):
            with self._database.reading() as connection:
                sql = f"SELECT {_RECORD} FROM records r WHERE id >= ? AND id < ? LIMIT 6"
                rows = connection.execute(sql, (prefix, prefix + "g")).fetchall()
        if not rows:
            raise NotFound(f"No record's id starts with {name!r}. `ctxmode log` lists them.")
        if rows[1:]:
            ids = ", ".join(row[0] for row in rows[:5])
            raise BadRequest(f"{name!r} starts several ids: {ids}{', …' * bool(rows[5:])}")
        return _record(rows[0])

    def prompt(self, record: Record) -> Prompt:
        row = self._text_row("question, received, sent, plan, inputs, materials", "prompts", record)
        if row is None:
            raise NotFound(f"The archive has the figures of {record.id}, but not its text.")
        question, received, sent, *others = row
        with self._database.reading() as connection:
            body = pieces.load(connection, record.tenant, received)
            if sent is not None:
                sent = body if sent == received else pieces.load(connection, record.tenant, sent)
            plan, inputs, materials = (
                pieces.load(connection, record.tenant, recipe).data for recipe in others
            )
        return Prompt(
            question,
            body,
            sent,
            msgspec.json.decode(plan, type=list[Decision]),
            msgspec.json.decode(inputs, type=Inputs),
            msgspec.json.decode(materials, type=list[Material]),
        )

    def outcome(self, record: Record) -> Outcome:
        """Empty while the record is open."""
        row = self._text_row("answer, error, warnings, notes, body", "responses", record)
        if row is None:
            return Outcome()
        answer, error, warnings, notes, body = row
        decode = msgspec.json.decode
        return Outcome(answer, error, decode(warnings), decode(notes), body)

    def _text_row(self, columns: str, table: str, record: Record) -> Any:
        sql = f"SELECT {columns} FROM {table} WHERE seq = (SELECT seq FROM records WHERE id = ?)"
        with self._database.reading() as connection:
            return connection.execute(sql, (record.id,)).fetchone()


def _record(row: Sequence[Any]) -> Record:
    return Record(**dict(zip(COLUMNS, row, strict=False)))
