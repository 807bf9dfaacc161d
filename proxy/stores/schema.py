"""Brings a database up to this version's schema.

Each file in `migrations/` is applied once, in order of name. The names that a database has seen
are its schema version.
"""

import contextlib
import functools
import re
import secrets
import sqlite3
from importlib.resources import files
from importlib.resources.abc import Traversable

from proxy.core.errors import ConfigError
from proxy.stores.database import Connection, Damaged, Database

_COMMENT = re.compile(r"--.*")


def migrate(database: Database) -> None:
    scripts = _scripts()
    applied = set()
    if "migrations" in database.tables():
        with database.reading() as connection:
            applied = _applied(connection)
    if unknown := applied - scripts.keys():
        raise ConfigError(
            f"The data was written by a newer ctxmode (schema {max(unknown)}). Upgrade to open it."
        )
    if applied == scripts.keys():
        return
    with database.writing() as connection:
        _apply(connection, scripts)


def _scripts() -> dict[str, Traversable]:
    folder = files("proxy.stores") / "migrations"
    return {file.name.removesuffix(".sql"): file for file in folder.iterdir()}


def _apply(connection: Connection, scripts: dict[str, Traversable]) -> None:
    # Another worker may have got here first.
    connection.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
    for name in sorted(scripts.keys() - _applied(connection)):
        for statement in _COMMENT.sub("", scripts[name].read_text("utf-8")).split(";"):
            if statement.strip():
                connection.execute(statement)
        connection.execute("INSERT INTO migrations VALUES (?)", (name,))


def _applied(connection: Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM migrations")}


def installation_secret(database: Database) -> bytes:
    """The key of the hashes that stand in for credentials. It is made on first use."""
    with database.reading() as connection:
        row = connection.execute("SELECT value FROM secrets WHERE name = 'installation'").fetchone()
    if row:
        return bytes(row[0])
    with database.writing() as connection:
        sql = "INSERT INTO secrets VALUES ('installation', ?) ON CONFLICT DO NOTHING"
        connection.execute(sql, (secrets.token_bytes(32),))
    return installation_secret(database)


@functools.cache
def expected_tables() -> dict[str, list[str]]:
    """Each table's columns, found by migrating an empty database in memory."""
    sql = (
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*'"
    )
    tables: dict[str, list[str]] = {}
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        _apply(connection, _scripts())
        for table, column in connection.execute(sql):
            tables.setdefault(table, []).append(column)
    return tables


def check_usable(database: Database) -> None:
    """A quick check that every table is there and can be read, and that a write succeeds."""
    expected = expected_tables()
    if missing := expected.keys() - database.tables():
        names = ", ".join(sorted(missing))
        raise Damaged(f"{database.name} has lost tables: {names}. Restore a backup.")
    database.probe(_first_row(table, columns) for table, columns in expected.items())
    _check_writable(database)


def _first_row(table: str, columns: list[str]) -> str:
    # Without its table's name, SQLite would take a column that is gone for a string.
    names = ", ".join(f'"{table}"."{column}" IS NULL' for column in columns)
    return f'SELECT {names} FROM "{table}" LIMIT 1'


def _check_writable(database: Database) -> None:
    """Write as much as a request might, which a nearly full disk refuses, and take it back."""
    with database.writing() as connection:
        connection.execute("INSERT INTO probes VALUES (?)", (secrets.token_bytes(1 << 15),))
        connection.execute("DELETE FROM probes")
