"""The list of users who were lately erased. Their requests that were under way store nothing."""

import time

from proxy.core.body import digest
from proxy.stores.database import Connection, Database

# Longer than any request runs, with the writes that wait for the database after it.
_KEPT_FOR = 86_400
_THE_USER = "tenant = ? AND subject = ?"


def begin_erasure(database: Database, tenant: str, user: str) -> bool:
    """Enter a user, and say whether an earlier erasure of theirs was left unfinished."""
    now, who = time.time(), (tenant, _subject(user))
    with database.writing() as connection:
        sql = f"DELETE FROM erasures WHERE {_THE_USER} RETURNING wiped"
        earlier = connection.execute(sql, who).fetchall()
        connection.execute("INSERT INTO erasures VALUES (?, ?, ?, 0)", (*who, now))
    return any(not wiped for (wiped,) in earlier)


def finish_erasure(database: Database, tenant: str, user: str) -> None:
    with database.writing() as connection:
        sql = f"UPDATE erasures SET wiped = 1 WHERE {_THE_USER}"
        connection.execute(sql, (tenant, _subject(user)))


def expire_erasures(database: Database) -> None:
    """Take off the list those whose requests have surely ended."""
    old, since = "FROM erasures WHERE wiped = 1 AND erased < ?", (time.time() - _KEPT_FOR,)
    with database.reading() as connection:
        if not connection.execute(f"SELECT 1 {old} LIMIT 1", since).fetchall():
            return
    with database.writing() as connection:
        connection.execute(f"DELETE {old}", since)


def erased_since(connection: Connection, tenant: str, user: str, moment: float) -> bool:
    if not user:
        return False
    sql = f"SELECT 1 FROM erasures WHERE {_THE_USER} AND erased >= ?"
    return bool(connection.execute(sql, (tenant, _subject(user), moment)).fetchall())


def _subject(user: str) -> str:
    return digest(user.encode()).hex()
