"""The durable store in one SQLite file."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from proxy.core.errors import StoreUnavailable
from proxy.stores.database import Connection

_PATIENCE = 10.0
_STEP = 1000
"""Pages given back in one transaction."""


class SqliteDatabase:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._local = threading.local()
        self._connections: list[sqlite3.Connection] = []

    @contextlib.contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            yield self._connection()
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailable(f"{self._file.name} cannot be read: {error}.") from error

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        try:
            with self._connection() as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailable(f"{self._file.name} cannot be written: {error}.") from error

    def upkeep(self) -> contextlib.AbstractContextManager[object]:
        from filelock import FileLock

        return FileLock(self._file.with_suffix(".lock"), mode=0o600)

    def size(self) -> int:
        with self.reading() as connection:
            sql = "pragma_page_count, pragma_freelist_count, pragma_page_size"
            sql = f"SELECT (page_count - freelist_count) * page_size FROM {sql}"
            return int(connection.execute(sql).fetchone()[0])

    def compact(self) -> None:
        with self._failing("compacted"), contextlib.closing(self._connect()) as connection:
            for _ in range(0, connection.execute("PRAGMA freelist_count").fetchone()[0], _STEP):
                started = time.monotonic()
                connection.executescript(f"PRAGMA incremental_vacuum({_STEP})")
                time.sleep(time.monotonic() - started)
            self._empty_log(connection)

    def rewrite(self) -> None:
        """Deleting zeroes a row, but not the copies left behind when it moved between pages."""
        with self._failing("rewritten"), contextlib.closing(self._connect()) as connection:
            connection.execute("VACUUM")
            self._empty_log(connection)

    def _empty_log(self, connection: sqlite3.Connection) -> None:
        """The write-ahead log holds earlier versions of pages, with the deleted rows in them."""
        # Truncating holds up writers while it waits for readers, so it never waits long.
        connection.execute("PRAGMA busy_timeout = 100")
        deadline = time.monotonic() + _PATIENCE
        while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise StoreUnavailable(
                    f"The data is deleted, but traces remain in {self._file.name}-wal while "
                    "another program is reading the database. Close it, and run this again."
                )
            time.sleep(0.1)

    @contextlib.contextmanager
    def _failing(self, done: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreUnavailable(f"{self._file.name} cannot be {done}: {error}.") from error

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def _connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = self._connect()
            self._connections.append(connection)
        return connection

    def _connect(self) -> sqlite3.Connection:
        if not self._file.exists():
            # SQLite gives its journal files the same permissions.
            self._file.touch(0o600)
        connection = sqlite3.connect(
            self._file, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
        )
        if not self._file.stat().st_size:
            connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        _use_write_ahead_log(connection)
        # A commit then survives the death of the process without waiting for the disk.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")
        return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switching does not wait for locks as other statements do, and workers start together."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
