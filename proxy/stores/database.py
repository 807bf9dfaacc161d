"""The durable store, as its users see it: SQL with `?` placeholders.

Write SQL that both SQLite and PostgreSQL accept. `postgres.py` translates only the placeholders,
the names of column types and `LIKE`.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from proxy.core.errors import StoreUnavailable

LOCK_WAIT = 5
"""Seconds that a read or a write waits for a lock."""
_PER_QUERY = 500


class Damaged(StoreUnavailable):
    """The store has lost data, and waiting will not mend it. The message says what to do."""


class Rejected(StoreUnavailable):
    """The store works, but will not take these values. Trying again cannot help."""


class Rows(Protocol):
    def __iter__(self) -> Iterator[Any]: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    @property
    def rowcount(self) -> int: ...


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Rows: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Rows: ...


class Database(Protocol):
    """Calls block, and any thread may make them. A failure raises `StoreUnavailable`."""

    name: str
    """For messages. It holds no password."""

    def reading(self) -> AbstractContextManager[Connection]: ...

    def writing(self) -> AbstractContextManager[Connection]:
        """One transaction, committed at the end. Writers take turns."""

    def upkeep(self) -> AbstractContextManager[object]:
        """A lock for long jobs that must not overlap. It holds up no reader or writer."""

    def tables(self) -> list[str]:
        """In the order in which they were made."""

    def size(self) -> int:
        """The bytes that it takes up."""

    def probe(self, queries: Iterable[str]) -> None:
        """Run these reads afresh. It also fails if any earlier read or write met corruption."""

    def verify(self) -> None:
        """Read everything in search of corruption. Finding none clears what `probe` remembers."""

    def compact(self) -> None:
        """Free the space of deleted rows, in steps that hold nobody up."""

    def rewrite(self) -> None:
        """Write everything afresh, which leaves no trace of deleted rows. Writers must wait."""

    def close(self) -> None: ...


def placeholders(count: int) -> str:
    return ",".join("?" * count)


def among(
    connection: Connection, sql: str, values: Sequence[object], *before: object
) -> Iterator[Any]:
    """The rows of `sql IN (values)`, however many values. `before` are `sql`'s own parameters."""
    for start in range(0, len(values), _PER_QUERY):
        batch = values[start : start + _PER_QUERY]
        yield from connection.execute(f"{sql} IN ({placeholders(len(batch))})", (*before, *batch))
