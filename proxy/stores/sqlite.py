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
