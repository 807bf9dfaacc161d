"""The durable store in one SQLite file."""

import contextlib
import sqlite3
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from proxy.core.errors import StoreUnavailable
from proxy.stores import reserve
from proxy.stores.database import LOCK_WAIT, Connection, Damaged, Rejected
from proxy.stores.pool import Pool
from proxy.stores.sqlite_file import SqliteFile, connect_existing, is_corruption

_PAGES_PER_STEP = 1000


class SqliteDatabase:
    def __init__(self, file: Path) -> None:
        self.name = file.name
        self._file = SqliteFile(file)
        self._pool = Pool(self._file.connect, lambda connection: not connection.in_transaction)

    def reading(self) -> contextlib.AbstractContextManager[Connection]:
        return self._using("read")

    @contextlib.contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._using("written") as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def upkeep(self) -> contextlib.AbstractContextManager[object]:
        from filelock import FileLock

        reserve.release(self._file.path)
        return FileLock(self._file.path.with_suffix(".lock"), mode=0o600)

    def tables(self) -> list[str]:
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        with self.reading() as connection:
            return [name for (name,) in connection.execute(f"{sql} ORDER BY rowid")]

    def size(self) -> int:
        pragmas = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        sql = f"SELECT (page_count - freelist_count) * page_size FROM {pragmas}"
        with self.reading() as connection:
            return int(connection.execute(sql).fetchone()[0])

    def probe(self, queries: Iterable[str]) -> None:
        # A connection from the pool would answer from the pages that it remembers.
        with self._using("read"), contextlib.closing(self._file.connect()) as fresh:
            for query in queries:
                fresh.execute(query).fetchall()
        if self._file.is_marked_damaged:
            raise Damaged(f"A read or write found {self.name} damaged. Run: ctxmode doctor")

    def verify(self) -> None:
        with self._using("checked"), contextlib.closing(self._file.connect()) as fresh:
            (finding,) = fresh.execute("PRAGMA integrity_check(1)").fetchone()
            if finding != "ok":
                raise self._damaged(finding.splitlines()[-1])
            self._file.mark_sound()

    def copy_into(self, empty_file: Path) -> None:
        """It reads one snapshot. SQLite's backup API would start again at every write."""
        with self._using("backed up") as connection:
            connection.execute("VACUUM INTO ?", (str(empty_file.absolute()),))

    def compact(self) -> None:
        with self._using("compacted") as connection:
            (free,) = connection.execute("PRAGMA freelist_count").fetchone()
            for _ in range(0, free, _PAGES_PER_STEP):
                started = time.monotonic()
                connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
                time.sleep(time.monotonic() - started)
            empty_log(self._file.path)

    def rewrite(self) -> None:
        with self._using("rewritten to remove the traces of the deleted rows"):
            rewrite_file(self._file.path)

    def close(self) -> None:
        self._pool.close()
        self._file.close()

    @contextlib.contextmanager
    def _using(self, done: str) -> Iterator[sqlite3.Connection]:
        try:
            self._file.hold()
            connection = self._pool.take()
            try:
                yield connection
            finally:
                self._pool.give_back(connection)
        except (sqlite3.Error, OSError) as error:
            if is_corruption(error):
                raise self._damaged(str(error)) from error
            rejected = isinstance(error, sqlite3.IntegrityError | sqlite3.DataError)
            kind = Rejected if rejected else StoreUnavailable
            raise kind(f"{self.name} cannot be {done}: {error}.") from error

    def _damaged(self, finding: str) -> Damaged:
        self._file.mark_damaged()
        return Damaged(f"{self.name} is damaged: {finding}. Restore a backup.")


def rewrite_file(file: Path) -> None:
    """Deleting zeroes a row, but not the copies that it left when it moved between pages."""
    with contextlib.closing(connect_existing(file)) as connection:
        try:
            connection.execute("VACUUM")
        finally:
            empty_log(file)


def empty_log(file: Path) -> None:
    """The write-ahead log holds earlier versions of pages, with the deleted rows in them."""
    deadline = time.monotonic() + LOCK_WAIT
    # Truncating holds up writers while it waits for readers, so it never waits long.
    with contextlib.closing(connect_existing(file, timeout=0.1)) as connection:
        while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() > deadline:
                raise StoreUnavailable(
                    f"The data is deleted, but traces remain in {file.name}-wal while another "
                    "program is reading the database. Close that, and run this again."
                )
            time.sleep(0.1)
