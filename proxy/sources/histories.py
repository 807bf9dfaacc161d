"""Conversations that the proxy keeps, for clients that send only their newest message."""

import time
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from proxy.core.body import Item
from proxy.core.scope import Scope
from proxy.sources.owners import only_user
from proxy.stores.database import Connection, Database

_KEY = 'tenant = ? AND "user" = ? AND session = ? AND task = ? AND mode = ? AND dialect = ?'
_ALIVE = "(expires IS NULL OR expires > ?)"
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Thread(NamedTuple):
    """Names one conversation."""

    scope: Scope
    mode: str
    dialect: str

    @property
    def key(self) -> tuple[str, ...]:
        return (*msgspec.structs.astuple(self.scope), self.mode, self.dialect)


class KeptHistory(msgspec.Struct, frozen=True):
    session: str
    user: str
    task: str
    mode: str
    dialect: str
    expires: float | None
    items: list[msgspec.Raw]


class Histories:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, thread: Thread) -> list[Item]:
        with self._database.reading() as connection:
            return _read(connection, thread)

    def update(
        self, thread: Thread, change: Callable[[list[Item]], list[Item]], lifetime: float | None
    ) -> None:
        """Change a history in one transaction, so that requests that end together all count."""
        now = time.time()
        with self._database.writing() as connection:
            connection.execute("DELETE FROM histories WHERE expires <= ?", (now,))
            items = b"[%b]" % b",".join(change(_read(connection, thread)))
            connection.execute(f"DELETE FROM histories WHERE {_KEY}", thread.key)
            connection.execute(
                "INSERT INTO histories VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (*thread.key, lifetime and now + lifetime, items),
            )

    def of_session(self, tenant: str, session: str, user: str | None = None) -> list[KeptHistory]:
        """A user's histories in a session, or with no user, those of all who have that id."""
        sql = 'SELECT "user", task, mode, dialect, expires, items FROM histories '
        sql += f"WHERE tenant = ? AND session = ? AND {_ALIVE} ORDER BY mode"
        with self._database.reading() as connection:
            rows = connection.execute(sql, (tenant, session, time.time())).fetchall()
        return [
            KeptHistory(session, owner, task, mode, dialect, expires, _items(items))
            for owner, task, mode, dialect, expires, items in rows
            if user in (None, owner)
        ]

    def clear(
        self, tenant: str, session: str, mode: str | None = None, user: str | None = None
    ) -> int:
        """Clear one user's session, and count its histories."""
        chosen = "FROM histories WHERE tenant = ? AND session = ? AND mode = coalesce(?, mode)"
        values = (tenant, session, mode)
        with self._database.writing() as connection:
            if user is None:
                sql = f'SELECT "user" {chosen} AND {_ALIVE}'
                rows = connection.execute(sql, (*values, time.time())).fetchall()
                user = only_user(session, [owner for (owner,) in rows])
            sql = f'DELETE {chosen} AND "user" = ? RETURNING 1'
            return len(connection.execute(sql, (*values, user)).fetchall())

    def forget_user(self, tenant: str, user: str) -> int:
        sql = 'DELETE FROM histories WHERE tenant = ? AND "user" = ? RETURNING 1'
        with self._database.writing() as connection:
            return len(connection.execute(sql, (tenant, user)).fetchall())


def _read(connection: Connection, thread: Thread) -> list[Item]:
    sql = f"SELECT items FROM histories WHERE {_KEY} AND {_ALIVE}"
    row = connection.execute(sql, (*thread.key, time.time())).fetchone()
    return list(_items(row[0])) if row else []
