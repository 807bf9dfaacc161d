"""Brings a database up to this version's schema.

Each file in `migrations/` is applied once, in order of name. The names that a database has seen
are its schema version.
"""

import re
import secrets
from importlib.resources import files

from proxy.core.errors import ConfigError
from proxy.stores.database import Connection, Database

_COMMENT = re.compile(r"--.*")


def migrate(database: Database) -> None:
    folder = files("proxy.stores") / "migrations"
    scripts = {file.name.removesuffix(".sql"): file for file in folder.iterdir()}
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


def check_writable(database: Database) -> None:
    """Write as much as a request might, which a nearly full disk refuses, and take it back."""
    with database.writing() as connection:
        connection.execute("INSERT INTO probes VALUES (?)", (secrets.token_bytes(1 << 15),))
        connection.execute("DELETE FROM probes")
