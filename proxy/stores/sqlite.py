"""The durable store in one SQLite file."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from proxy.core.errors import StoreUnavailable
from proxy.stores import reserve
from proxy.stores.database import Connection, Rejected
from proxy.stores.pool import Pool

_PATIENCE = 10.0
_PAGES_PER_STEP = 1000
_LOG_SIZE = 16 << 20


class SqliteDatabase:
    def __init__(self, file: Path) -> None:
        self.name = file.name
        self._file = file
        self._pool = Pool(self._connect, lambda connection: not connection.in_transaction)

    def reading(self) -> contextlib.AbstractContextManager[Connection]:
        return self._using("read")

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._using("written") as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def upkeep(self) -> contextlib.AbstractContextManager[object]:
        from filelock import FileLock

        reserve.release(self._file)
        return FileLock(self._file.with_suffix(".lock"), mode=0o600)

    def tables(self) -> list[str]:
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        with self.reading() as connection:
            return [name for (name,) in connection.execute(f"{sql} ORDER BY rowid")]

    def size(self) -> int:
        pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        sql = f"SELECT (page_count - freelist_count) * page_size FROM {pragmas}"
        with self.reading() as connection:
            return int(connection.execute(sql).fetchone()[0])

    def compact(self) -> None:
        with self._using("compacted") as connection:
            (free,) = connection.execute("PRAGMA freelist_count").fetchone()
            for _ in range(0, free, _PAGES_PER_STEP):
                started = time.monotonic()
                connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
                time.sleep(time.monotonic() - started)
            empty_log(self._file)

    def rewrite(self) -> None:
        with self._using("rewritten to remove the traces of the deleted rows"):
            rewrite_file(self._file)

    def close(self) -> None:
        self._pool.close()

    @contextlib.contextmanager
    def _using(self, done: str) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._pool.take()
            try:
                yield connection
            finally:
                self._pool.give_back(connection)
        except (sqlite3.Error, OSError) as error:
            rejected = isinstance(error, sqlite3.IntegrityError | sqlite3.DataError)
            kind = Rejected if rejected else StoreUnavailable
            raise kind(f"{self.name} cannot be {done}: {error}.") from error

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
        connection.execute(f"PRAGMA journal_size_limit = {_LOG_SIZE}")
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


def rewrite_file(file: Path) -> None:
    """Deleting zeroes a row, but not the copies that it left when it moved between pages."""
    with contextlib.closing(sqlite3.connect(file, _PATIENCE, isolation_level=None)) as connection:
        try:
            connection.execute("VACUUM")
        finally:
            empty_log(file)


def empty_log(file: Path) -> None:
    """The write-ahead log holds earlier versions of pages, with the deleted rows in them."""
    deadline = time.monotonic() + _PATIENCE
    # Truncating holds up writers while it waits for readers, so it never waits long.
    with contextlib.closing(sqlite3.connect(file, timeout=0.1)) as connection:
        while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise StoreUnavailable(
                    f"The data is deleted, but traces remain in {file.name}-wal while another "
                    "program is reading the database. Close that, and run this again."
                )
            time.sleep(0.1)
