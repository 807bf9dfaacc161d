"""Users' facts, in the durable store."""

import contextlib
import secrets
import time
from collections.abc import Sequence

import msgspec
from msgspec.structs import astuple, replace

from proxy.core.body import digest
from proxy.core.errors import BadRequest, NotFound
from proxy.sources.options import MAX_FACTS
from proxy.stores.database import Connection, Database

LONGEST_FACT = 2000
# Later than this, the same words are the user saying it again, and not a client's retry.
_RETRY_WINDOW = 86_400
_OWNED = 'tenant = ? AND "user" = ?'


class Fact(msgspec.Struct, frozen=True, gc=False):
    id: str
    text: str
    source: str
    """`asked`, `preference`, `model`, `api` or `cli`."""
    created: float
    importance: float
    pinned: bool
    said: str = ""
    """The user's words from which a model drew it."""

    @property
    def is_users(self) -> bool:
        """It came from the user, who may take it back. What the operator added, they may not."""
        return self.source not in ("api", "cli")

    @classmethod
    def new(cls, text: str, source: str, importance: float = 0.5, pinned: bool = False) -> Fact:
        if not 0 < len(text := text.strip()) <= LONGEST_FACT:
            raise BadRequest(f"A fact must have from 1 to {LONGEST_FACT} characters.")
        return cls(secrets.token_hex(6), text, source, time.time(), importance, pinned)


def wording_of(text: str) -> str:
    """The digest by which a repeated fact is known."""
    return digest(" ".join(text.casefold().rstrip(".!。！").split()).encode()).hex()


class MemoryStore:
    def __init__(self, database: Database, max_facts: int = MAX_FACTS) -> None:
        self._database = database
        self._most = max_facts

    def facts(self, tenant: str, user: str) -> list[Fact]:
        """Oldest first."""
        columns = "id, text, source, created, importance, pinned, said"
        sql = f"SELECT {columns} FROM memories WHERE {_OWNED}"
        with self._database.reading() as connection:
            rows = connection.execute(f"{sql} ORDER BY created, id", (tenant, user)).fetchall()
        return [
            Fact(id, text, source, at, weight, bool(pin), said)
            for id, text, source, at, weight, pin, said in rows
        ]

    def add(self, tenant: str, user: str, fact: Fact) -> Fact:
        with self._database.writing() as connection:
            return self._put(connection, tenant, user, fact)

    def change(
        self,
        tenant: str,
        user: str,
        removed: Sequence[str],
        added: Sequence[Fact],
        request: str = "",
    ) -> None:
        """Remove facts by id and add as many others as fit, unless `request` just did so."""
        with self._database.writing() as connection:
            if request and _is_retry(connection, tenant, user, request):
                return
            sql = f"DELETE FROM memories WHERE {_OWNED} AND id = ?"
            connection.executemany(sql, [(tenant, user, fact_id) for fact_id in removed])
            with contextlib.suppress(BadRequest):
                for fact in added:
                    self._put(connection, tenant, user, fact)

    def remove(self, tenant: str, user: str, fact_id: str) -> str:
        """Gives the words that the fact came from."""
        sql = f"DELETE FROM memories WHERE {_OWNED} AND id = ? RETURNING said, text"
        with self._database.writing() as connection:
            for said, text in connection.execute(sql, (tenant, user, fact_id)).fetchall():
                return str(said or text)
        raise NotFound(f"User {user!r} has no fact with the id {fact_id!r}.")

    def forget_user(self, tenant: str, user: str) -> int:
        with self._database.writing() as connection:
            connection.execute(f"DELETE FROM memory_requests WHERE {_OWNED}", (tenant, user))
            sql = f"DELETE FROM memories WHERE {_OWNED} RETURNING id"
            return len(connection.execute(sql, (tenant, user)).fetchall())

    def _put(self, connection: Connection, tenant: str, user: str, fact: Fact) -> Fact:
        """A fact that is said again becomes the newest, so it overrides what came between."""
        wording = wording_of(fact.text)
        earlier = connection.execute(
            f"DELETE FROM memories WHERE {_OWNED} AND wording = ? RETURNING id, importance, pinned",
            (tenant, user, wording),
        ).fetchall()
        for id, importance, pinned in earlier:
            importance, pinned = max(importance, fact.importance), bool(pinned) or fact.pinned
            fact = replace(fact, id=id, importance=importance, pinned=pinned)
        sql = f"SELECT count(*) FROM memories WHERE {_OWNED}"
        if connection.execute(sql, (tenant, user)).fetchone()[0] >= self._most:
            raise BadRequest(
                f"This user's memory is full at {self._most} facts (memory.max_facts)."
            )
        connection.execute(
            "INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (tenant, user, wording, *astuple(fact)),
        )
        return fact


def _is_retry(connection: Connection, tenant: str, user: str, request: str) -> bool:
    """Only the last request can be retried. After another, the user is going back to it."""
    now = time.time()
    connection.execute(
        f"DELETE FROM memory_requests WHERE {_OWNED} AND (created < ? OR request <> ?)",
        (tenant, user, now - _RETRY_WINDOW, request),
    )
    sql = "INSERT INTO memory_requests VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
    return not connection.execute(sql, (tenant, user, request, now)).fetchall()
