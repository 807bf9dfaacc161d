"""Users' facts, in the durable store."""

import secrets
import time
from collections.abc import Sequence

import msgspec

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
    """`asked`, `preference`, `api` or `cli`."""
    created: float
    importance: float
    pinned: bool

    @classmethod
    def new(cls, text: str, source: str, importance: float = 0.5, pinned: bool = False) -> "Fact":
        if not 0 < len(text := text.strip()) <= LONGEST_FACT:
            raise BadRequest(f"A fact must have from 1 to {LONGEST_FACT} characters.")
        return cls(secrets.token_hex(6), text, source, time.time(), importance, pinned)


class MemoryStore:
    def __init__(self, database: Database, max_facts: int = MAX_FACTS) -> None:
        self._database = database
        self._most = max_facts

    def facts(self, tenant: str, user: str) -> list[Fact]:
        """Oldest first."""
        sql = f"SELECT id, text, source, created, importance, pinned FROM memories WHERE {_OWNED}"
        with self._database.reading() as connection:
            rows = connection.execute(f"{sql} ORDER BY created, id", (tenant, user)).fetchall()
        return [
            Fact(id, text, source, at, weight, bool(pin))
            for id, text, source, at, weight, pin in rows
        ]

    def add(self, tenant: str, user: str, fact: Fact) -> Fact:
        with self._database.writing() as connection:
            return self._put(connection, tenant, user, fact)

    def add_once(self, tenant: str, user: str, request: str, facts: Sequence[Fact]) -> None:
        """Store what a request asked for, unless that request was heard before."""
        now = time.time()
        with self._database.writing() as connection:
            connection.execute(
                f"DELETE FROM memory_requests WHERE {_OWNED} AND created < ?",
                (tenant, user, now - _RETRY_WINDOW),
            )
            sql = "INSERT INTO memory_requests VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
            if connection.execute(f"{sql} RETURNING 1", (tenant, user, request, now)).fetchall():
                for fact in facts:
                    self._put(connection, tenant, user, fact)

    def remove(self, tenant: str, user: str, fact_id: str) -> None:
        sql = f"DELETE FROM memories WHERE {_OWNED} AND id = ? RETURNING id"
        with self._database.writing() as connection:
            if not connection.execute(sql, (tenant, user, fact_id)).fetchall():
                raise NotFound(f"User {user!r} has no fact with the id {fact_id!r}.")

    def forget_user(self, tenant: str, user: str) -> int:
        with self._database.writing() as connection:
            connection.execute(f"DELETE FROM memory_requests WHERE {_OWNED}", (tenant, user))
            sql = f"DELETE FROM memories WHERE {_OWNED} RETURNING id"
            return len(connection.execute(sql, (tenant, user)).fetchall())

    def _put(self, connection: Connection, tenant: str, user: str, fact: Fact) -> Fact:
        """A fact that is said again becomes the newest, so it overrides what came between."""
        wording = digest(" ".join(fact.text.casefold().rstrip(".!。！").split()).encode()).hex()
        earlier = connection.execute(
            f"DELETE FROM memories WHERE {_OWNED} AND wording = ? RETURNING id, importance, pinned",
            (tenant, user, wording),
        ).fetchall()
        for id, importance, pinned in earlier:
            importance, pinned = max(importance, fact.importance), bool(pinned) or fact.pinned
            fact = Fact(id, fact.text, fact.source, fact.created, importance, pinned)
        sql = f"SELECT count(*) FROM memories WHERE {_OWNED}"
        if connection.execute(sql, (tenant, user)).fetchone()[0] >= self._most:
            raise BadRequest(
                f"This user's memory is full at {self._most} facts (memory.max_facts)."
            )
        connection.execute(
            "INSERT INTO memories VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (tenant, user, wording, *msgspec.structs.astuple(fact)[:-1], int(fact.pinned)),
        )
        return fact
