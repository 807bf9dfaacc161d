"""Moving one machine's durable data to PostgreSQL."""

from collections.abc import Iterator, Sequence
from typing import Any

from proxy.core.errors import ConfigError
from proxy.stores.database import Connection, Database

# Merely opening a database fills these. The source's secret wins, as its tenants derive from it.
_NEVER_EMPTY = ("migrations", "secrets")


def copy_all(source: Database, target: Database) -> dict[str, int]:
    """Copy every table as it is at one moment, and give the number of rows in each."""
    from proxy.stores.postgres import PostgresDatabase

    assert isinstance(target, PostgresDatabase)
    tables = source.tables()
    with source.reading() as snapshot, target.reading() as connection:
        snapshot.execute("BEGIN")
        counts = {table: _count(snapshot, table) for table in tables}

        def contents() -> Iterator[tuple[str, Sequence[str], Any]]:
            # This runs in the target's transaction, so no node can add a row after the check.
            if used := [t for t in tables if t not in _NEVER_EMPTY and _count(connection, t)]:
                raise ConfigError(
                    f"PostgreSQL already holds data ({', '.join(used)}), so nothing was copied. "
                    "Name an empty database."
                )
            for table in tables:
                columns = [row[1] for row in snapshot.execute(f'PRAGMA table_info("{table}")')]
                yield table, columns, snapshot.execute(f'SELECT * FROM "{table}"')

        target.fill(contents())
    return counts


def _count(connection: Connection, table: str) -> int:
    return int(connection.execute(f'SELECT COUNT(*) FROM "{table}"').fetchone()[0])
