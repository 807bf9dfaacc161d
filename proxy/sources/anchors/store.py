"""Every version of each anchor, and upkeep of whole tasks. Every call blocks."""

import difflib
import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from proxy.core.errors import BadRequest, NotFound, TooLarge
from proxy.core.memo import Memo
from proxy.sources.anchors.anchor import Anchor, Term, Version
from proxy.sources.anchors.progress import Progress, Segment
from proxy.sources.anchors.wording import Flag, settled
from proxy.stores.database import Connection, Database

LARGEST_ANCHOR = 4 << 20
_TASK = "tenant = ? AND task = ?"
# In a URL, these would name an action on another task.
_ACTIONS = ("/versions", "/diff", "/rollback", "/glossary", "/report", "/progress")


class Flagged(msgspec.Struct, frozen=True):
    user: str
    session: str
    segment: int
    record: str
    flags: tuple[Flag, ...]


class Report(msgspec.Struct, frozen=True):
    segments: int
    flagged: list[Flagged]


class Conflict(BadRequest):
    status = 409
    code = "version_conflict"


class AnchorStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.progress = Progress(database)
        self._decoded: Memo[tuple[object, ...], tuple[Anchor, int]] = Memo(
            4 * LARGEST_ANCHOR, lambda entry: 500 + entry[1]
        )

    def current(self, tenant: str, task: str) -> Version:
        """The newest version, which for an unknown task is the empty one."""
        with self._database.reading() as connection:
            return self._version(connection, tenant, task)

    def find(self, tenant: str, task: str, version: int | None = None) -> Version:
        """A version that must exist: the newest, unless one is named."""
        newest = self.current(tenant, task)
        if not newest.version:
            raise NotFound(f"The task {task!r} has no anchor under this API key.")
        if version is None:
            return newest
        if not 0 <= version <= newest.version:
            raise NotFound(f"The task {task!r} has versions 1 to {newest.version}, not {version}.")
        with self._database.reading() as connection:
            return self._version(connection, tenant, task, version)

    def history(self, tenant: str, task: str) -> list[dict[str, Any]]:
        self.find(tenant, task)
        sql = f"SELECT version, created, note FROM anchors WHERE {_TASK} ORDER BY version"
        return self._listing(sql, (tenant, task), ("version", "created", "note"))

    def diff(self, tenant: str, task: str, old: int | None, new: int | None) -> str:
        """A unified diff. By default `new` is the newest version, and `old` the one before it."""
        after = self.find(tenant, task, new)
        before = self.find(tenant, task, max(after.version - 1, 0) if old is None else old)
        lines = [*before.layers.lines()], [*after.layers.lines()]
        names = f"version {before.version}", f"version {after.version}"
        changes = difflib.unified_diff(*lines, *names, n=0, lineterm="")
        return "\n".join(line for line in changes if not line.startswith("@@"))

    def tasks(self, tenant: str) -> list[dict[str, Any]]:
        sql = (
            "SELECT task, MAX(version), COUNT(number) FROM ("
            "SELECT task, version, NULL AS number FROM anchors WHERE tenant = ? UNION ALL "
            "SELECT task, 0, number FROM anchor_segments WHERE tenant = ?"
            ") AS known GROUP BY task ORDER BY task"
        )
        return self._listing(sql, (tenant, tenant), ("task", "version", "segments"))

    def change(
        self,
        tenant: str,
        task: str,
        note: str,
        edit: Callable[[Anchor], Anchor],
        base: int | None = None,
    ) -> Version:
        """Save an edit of the newest version, if it changes anything. `base` must be the newest."""
        if not 0 < len(task) <= 256 or task != task.strip() or not task.isprintable():
            raise BadRequest("A task's name is 1 to 256 printable characters, with no outer space.")
        if task.endswith(_ACTIONS):
            raise BadRequest(f"A task's name cannot end in {', '.join(_ACTIONS)}.")
        with self._database.writing() as connection:
            old = self._version(connection, tenant, task)
            if base not in (None, old.version):
                raise Conflict(f"The anchor is now at version {old.version}, not {base}.")
            body = msgspec.json.encode(edit(old.layers))
            if len(body) > LARGEST_ANCHOR:
                raise TooLarge(f"An anchor may take {LARGEST_ANCHOR >> 20} MB at most.")
            new = Version(old.version + 1, time.time(), note, Anchor.from_json(body))
            if old.version and new.layers == old.layers:
                return old
            row = (tenant, task, new.version, new.created, note, body)
            connection.execute("INSERT INTO anchors VALUES (?, ?, ?, ?, ?, ?)", row)
        return new

    def rollback(self, tenant: str, task: str, version: int | None = None) -> Version:
        """Save an old version as a new one, so that a rollback can be undone too."""
        if version is None and not (version := self.find(tenant, task).version - 1):
            raise BadRequest(f"The task {task!r} has only one version.")
        old = self.find(tenant, task, version)
        return self.change(tenant, task, f"rollback to {version}", lambda _: old.layers)

    def glossary(self, tenant: str, task: str) -> list[Term]:
        """The anchor's terms, and those learned from any user's outputs."""
        with self._database.reading() as connection:
            _require(connection, tenant, task)
            own = self._version(connection, tenant, task).layers.style.glossary
            sql = f'SELECT source, target FROM anchor_terms WHERE {_TASK} ORDER BY term, "user"'
            rows = connection.execute(sql, (tenant, task)).fetchall()
        return settled([*own, *(Term(source, target, approved=False) for source, target in rows)])

    def report(self, tenant: str, task: str) -> Report:
        sql = (
            'SELECT "user", session, number, body FROM anchor_segments '
            f'WHERE {_TASK} ORDER BY "user", session, mode, number'
        )
        with self._database.reading() as connection:
            _require(connection, tenant, task)
            rows = connection.execute(sql, (tenant, task)).fetchall()
        flagged = [
            Flagged(user, session, number, segment.record, segment.flags)
            for user, session, number, body in rows
            if (segment := msgspec.json.decode(body, type=Segment)).flags
        ]
        return Report(len(rows), flagged)

    def reset(self, tenant: str, task: str, *, versions: bool = False) -> None:
        """Erase a task's progress and learned terms, and with `versions` its anchor too."""
        with self._database.writing() as connection:
            _require(connection, tenant, task)
            for table in ["anchor_segments", "anchor_terms"] + ["anchors"] * versions:
                connection.execute(f"DELETE FROM {table} WHERE {_TASK}", (tenant, task))

    def forget_user(self, tenant: str, user: str) -> int:
        """Erase all that came of a user's requests. Counts segments."""
        where, values = '"user" = ? AND tenant = ?', (user, tenant)
        with self._database.writing() as connection:
            sql = f"SELECT COUNT(*) FROM anchor_segments WHERE {where}"
            count: int = connection.execute(sql, values).fetchone()[0]
            for table in ("anchor_segments", "anchor_terms"):
                connection.execute(f"DELETE FROM {table} WHERE {where}", values)
        return count

    def _version(
        self, connection: Connection, tenant: str, task: str, most: int = 2**31 - 1
    ) -> Version:
        newest = f"FROM anchors WHERE {_TASK} AND version <= ? ORDER BY version DESC LIMIT 1"
        sql = f"SELECT version, created, note {newest}"
        if not (head := connection.execute(sql, (tenant, task, most)).fetchone()):
            return Version()
        if not (decoded := self._decoded.get(key := (tenant, task, *head))):
            (body,) = connection.execute(
                f"SELECT body {newest}", (tenant, task, head[0])
            ).fetchone()
            decoded = self._decoded.put(key, (Anchor.from_json(body), len(body)))
        return Version(head[0], head[1], head[2], decoded[0])

    def _listing(
        self, sql: str, values: Sequence[str], names: Sequence[str]
    ) -> list[dict[str, Any]]:
        with self._database.reading() as connection:
            return [dict(zip(names, row, strict=True)) for row in connection.execute(sql, values)]


def _require(connection: Connection, tenant: str, task: str) -> None:
    for table in ("anchors", "anchor_segments"):
        sql = f"SELECT 1 FROM {table} WHERE {_TASK} LIMIT 1"
        if connection.execute(sql, (tenant, task)).fetchone():
            return
    raise NotFound(f"There is no task {task!r} under this API key.")
