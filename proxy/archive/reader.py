"""Looking records up."""

import dataclasses
import math
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple

import msgspec

from proxy.archive import pieces
from proxy.archive.filter import Filter
from proxy.archive.record import COLUMNS, Inputs, Outcome, Prompt, Record
from proxy.core.errors import BadRequest, NotFound
from proxy.core.material import Material
from proxy.core.plan import Decision
from proxy.stores.database import Database, among, placeholders

_RECORD = ", ".join(f'r."{name}"' for name in COLUMNS)
_IN_CONVERSATION = (
    "r.seq IN (SELECT seq FROM turns WHERE conversation = "
    "(SELECT conversation FROM turns JOIN records USING (seq) WHERE id = ?))"
)
_PAGE = 200
_FIGURES_PAGE = 5000


@dataclass(frozen=True, slots=True)
class Listed:
    record: Record
    seq: int
    question: str | None
    """None when the record has no text."""
    warnings: Sequence[str] = ()

    def as_row(self) -> dict[str, object]:
        texts = {"question": self.question, "warnings": self.warnings}
        return self.record.as_row() | texts


class Link(NamedTuple):
    """A request's place in its conversation. Each field is the `seq` of a request."""

    conversation: int
    """The first one, which may have been erased since."""
    previous: int | None


class Figures(msgspec.Struct, gc=False):
    """What the bill of a record depends on. A side call has the mode of its request."""

    seq: int
    created: float
    tenant: str
    thread: int
    model: str
    origin: str
    state: str
    received: int
    sent: int
    moving: int
    input: int | None
    output: int | None
    read: int | None
    written: int | None
    long_written: int | None
    footprint: bytes | None
    upstream: str
    user: str
    session: str
    mode: str
    request_id: str
    request_seq: int

    @property
    def left_out(self) -> int:
        """The tokens of history that were not sent. It is the same for each turn between cuts."""
        return self.received - self.sent + self.moving


_FIGURE_COLUMNS = (
    "{0}.seq, {0}.created, {0}.tenant, {0}.thread, {0}.model, {0}.origin, {0}.state, "
    "{0}.tokens_received, {0}.tokens_sent, {0}.tokens_moving, {0}.input_tokens, "
    "{0}.output_tokens, {0}.cache_read_tokens, {0}.cache_write_tokens, "
    '{0}.cache_long_write_tokens, {0}.footprint, {0}.upstream, r."user", r.session, r.mode, '
    "r.id, r.seq"
)


class ArchiveReader:
    """Finds records, and loads their text."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def select(
        self, wanted: Filter, *, newest_first: bool = True, after: int | None = None
    ) -> Iterator[Listed]:
        """Matching records, fetched a page at a time. `after` is the `seq` to go on from."""
        for found, _ in self._pages(wanted, newest_first, after):
            yield from found

    def page(
        self, wanted: Filter, limit: int, after: int | None, patience: float
    ) -> tuple[list[Listed], int | None]:
        """The newest matches that turn up in `patience` seconds, and the `seq` to go on from."""
        deadline, listing = time.monotonic() + patience, list[Listed]()
        for found, reached in self._pages(wanted, True, after):
            listing += found
            if len(listing) > limit:
                return listing[:limit], listing[limit - 1].seq
            if reached is not None and time.monotonic() > deadline:
                return listing, reached
        return listing, None

    def _pages(
        self, wanted: Filter, newest_first: bool, after: int | None
    ) -> Iterator[tuple[list[Listed], int | None]]:
        """Each page's matches, and how far it reached unless it is the last."""
        order = f"ORDER BY r.seq {'DESC' if newest_first else 'ASC'}"
        for seqs, reached in self._matches(wanted, newest_first, after):
            sql = (
                f"SELECT {_RECORD}, r.seq, p.question, s.warnings FROM records r "
                "LEFT JOIN prompts p ON p.seq = r.seq LEFT JOIN responses s ON s.seq = r.seq "
                f"WHERE r.seq IN ({placeholders(len(seqs))}) {order}"
            )
            rows = self._rows(sql, *seqs) if seqs else []
            yield list(map(_listed, rows)), reached

    def _matches(
        self, wanted: Filter, newest_first: bool = True, after: int | None = None
    ) -> Iterator[tuple[list[int], int | None]]:
        if after is None:
            after = 2**62 if newest_first else 0
        if newest_first and wanted.through is not None:
            # Given two upper bounds, SQLite may start every page from the higher one.
            after, wanted = (
                min(after, wanted.through + 1),
                dataclasses.replace(wanted, through=None),
            )
        conditions, values = self._conditions(wanted)
        condition = " AND ".join(conditions) or "TRUE"
        beyond, order = ("<", "DESC") if newest_first else (">", "ASC")

        def following(seq: int, limit: int) -> tuple[list[int], int | None]:
            sql = f"SELECT r.seq FROM records r WHERE {condition} AND r.seq {beyond} ?"
            rows = self._rows(f"{sql} ORDER BY r.seq {order} LIMIT {limit}", *values, seq)
            return [row[0] for row in rows], rows[-1][0] if len(rows) == limit else None

        if not (wanted.search and wanted.search.strip()):
            while after is not None:
                seqs, after = following(after, _PAGE)
                yield seqs, after
            return

        from proxy.archive.search.searching import Search  # see `link`

        # The first page is simply read. For a narrow filter or a common word, that is enough.
        search = Search(self._database, wanted.search, condition, values)
        seqs, after = following(after, _PAGE)
        yield search.among(seqs), after
        while after is not None and (nearest := following(after, 1)[1]):
            for seqs, after in search.onward_from(nearest, newest_first):
                yield seqs, after

    def traffic(self, wanted: Filter, limit: int) -> list[Record]:
        """The newest `limit` requests that have their text, oldest first. 0 stands for all."""
        records, retried = list[Record](), set[str | None]()
        for listed in self.select(wanted.only_requests()):
            if listed.question is not None and listed.record.id not in retried:
                records.append(listed.record)
                retried.add(listed.record.parent)
                if len(records) == limit:
                    break
        return records[::-1]

    def figures(self, wanted: Filter) -> Iterator[Figures]:
        """Those of the matching requests, oldest first, and then of the calls made for them."""
        wanted = wanted.only_requests()
        conditions, values = self._conditions(wanted)
        found = (
            {seq for seqs, _ in self._matches(wanted) for seq in seqs} if wanted.search else None
        )
        side_calls = "records c JOIN records r ON r.id = c.parent "
        side_calls += "AND c.origin NOT IN ('request', 'replay')"
        for table, source in (("r", "records r"), ("c", side_calls)):
            sql = (
                f"SELECT {_FIGURE_COLUMNS.format(table)} FROM {source} "
                f"WHERE {' AND '.join(conditions)} AND {table}.seq > ? "
                f"ORDER BY {table}.seq LIMIT {_FIGURES_PAGE}"
            )
            rows = self._rows(sql, *values, 0)
            while rows:
                yield from starmap(Figures, (r for r in rows if found is None or r[-1] in found))
                rows = self._rows(sql, *values, rows[-1][0])

    def earliest(self, wanted: Filter) -> float | None:
        """When the first record was made that matches all but `search`."""
        conditions, values = self._conditions(wanted.only_requests())
        sql = f"SELECT created FROM records r WHERE {' AND '.join(conditions)} ORDER BY seq LIMIT 1"
        return next((created for (created,) in self._rows(sql, *values)), None)

    def previous(self, record: Record) -> Record | None:
        """The request that this one continues, or the nearest before it that has a sent prompt."""
        self.link()
        sql = (
            f"SELECT {_RECORD}, p.seq FROM turns t JOIN records r ON r.seq = t.previous "
            "LEFT JOIN prompts p ON p.seq = r.seq "
            "WHERE t.seq = (SELECT seq FROM records WHERE id = ?)"
        )
        while rows := self._rows(sql, record.id):
            record, has_text = _record(rows[0]), rows[0][-1]
            if record.tokens_sent and has_text:
                return record
        return None

    def link(self, patience: float = math.inf) -> int:
        """Bring the conversations up to date, and give the number of requests that are left."""
        # It loads the dialects, which most commands can do without.
        from proxy.archive.conversations.linking import link_requests

        return link_requests(self._database, patience)

    def links(self, seqs: Sequence[int]) -> dict[int, Link]:
        """Those of these requests that `link` has reached."""
        sql = "SELECT seq, conversation, previous FROM turns WHERE seq"
        with self._database.reading() as connection:
            return {row[0]: Link(*row[1:]) for row in among(connection, sql, seqs)}

    def _conditions(self, wanted: Filter) -> tuple[list[str], list[object]]:
        conditions, values = wanted.conditions()
        if wanted.conversation:
            values.append(self.find(wanted.conversation).id)
            self.link()
            conditions.append(_IN_CONVERSATION)
        return conditions, values

    def _rows(self, sql: str, *values: object) -> list[Any]:
        with self._database.reading() as connection:
            return connection.execute(sql, values).fetchall()

    def find(self, name: str) -> Record:
        """The record with this id or unique prefix. `last` is the newest that a caller sent."""
        if name == "last":
            for listed in self.select(Filter(origin="request")):
                return listed.record
            raise NotFound("The archive is empty. Is this the server's data folder?")
        rows = []
        if re.fullmatch("[0-9a-f]+", prefix := name.lower()):
            sql = f"SELECT {_RECORD} FROM records r WHERE id >= ? AND id < ? LIMIT 6"
            rows = self._rows(sql, prefix, prefix + "g")
        if not rows:
            raise NotFound(f"No record's id starts with {name!r}. `ctxmode log` lists them.")
        if len(rows) > 1:
            ids = ", ".join(row[0] for row in rows[:5])
            more = ", …" if len(rows) > 5 else ""
            raise BadRequest(f"{name!r} starts several ids: {ids}{more}")
        return _record(rows[0])

    def prompt(self, record: Record) -> Prompt:
        columns = "question, received, sent, translated, plan, inputs, materials"
        row = self._text_row(columns, "prompts", record)
        if row is None:
            raise NotFound(f"The archive has the figures of {record.id}, but not its text.")
        question, received, sent, translated, *others = row
        with self._database.reading() as connection:
            body = pieces.load(connection, record.tenant, received)
            if sent is not None:
                sent = body if sent == received else pieces.load(connection, record.tenant, sent)
            translated = translated and pieces.load(connection, record.tenant, translated)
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
            translated,
        )

    def outcome(self, record: Record) -> Outcome:
        """How a request ended. It is empty while the record is open."""
        row = self._text_row("answer, error, warnings, notes, body, recipe", "responses", record)
        if row is None:
            return Outcome()
        answer, error, warnings, notes, body, recipe = row
        if recipe:
            with self._database.reading() as connection:
                body = pieces.load(connection, record.tenant, recipe).data
        decode = msgspec.json.decode
        return Outcome(answer, error, decode(warnings), decode(notes), body)

    def _text_row(self, columns: str, table: str, record: Record) -> Any:
        sql = f"SELECT {columns} FROM {table} WHERE seq = (SELECT seq FROM records WHERE id = ?)"
        return next(iter(self._rows(sql, record.id)), None)


def _listed(row: Sequence[Any]) -> Listed:
    *_, seq, question, warnings = row
    return Listed(_record(row), seq, question, msgspec.json.decode(warnings or b"[]"))


def _record(row: Sequence[Any]) -> Record:
    return Record(**dict(zip(COLUMNS, row, strict=False)))
