"""An SQLite file on disk, which may be deleted, replaced or damaged while it is in use."""

import contextlib
import sqlite3
import threading
import time
from pathlib import Path

from proxy.stores.database import LOCK_WAIT, Damaged

_LOG_SIZE = 16 << 20
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class SqliteFile:
    """Opens connections, and tells when the file is no longer the one that they have open.

    Two empty files beside it speak to all processes: `NAME.created` says that there has been a
    database, and `NAME.db-damaged` that corruption was met in this one.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._log = Path(f"{path}-wal")
        self._created_mark = path.with_suffix(".created")
        self._damaged_mark = Path(f"{path}-damaged")
        self._opening = threading.Lock()
        # While one connection stays open, SQLite keeps the same log, and no inode is reused.
        self._holder: sqlite3.Connection | None = None
        self._held: list[int | None] = []

    def hold(self) -> None:
        """Open the file, which is made on first use. Later, check that it is still in place."""
        if self._holder is None:
            with self._opening:
                if self._holder is None:
                    self._open()
        if self._inodes() != self._held:
            raise Damaged(
                f"{self.path.name} or its log was deleted or replaced while in use. "
                "Stop ctxmode, and start it again or restore a backup."
            )

    def connect(self) -> sqlite3.Connection:
        connection = connect_existing(self.path)
        try:
            if not self.path.stat().st_size:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            _use_write_ahead_log(connection)
            # A commit then survives the death of the process without waiting for the disk.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(f"PRAGMA journal_size_limit = {_LOG_SIZE}")
        except BaseException:
            connection.close()
            raise
        return connection

    @property
    def is_marked_damaged(self) -> bool:
        return self._damaged_mark.exists()

    def mark_damaged(self) -> None:
        _leave_mark(self._damaged_mark)

    def mark_sound(self) -> None:
        self._damaged_mark.unlink(missing_ok=True)

    def close(self) -> None:
        with self._opening:
            if self._holder:
                self._holder.close()
            self._holder = None

    def _open(self) -> None:
        # The mark is read first, since another worker may be making the database just now.
        if self._created_mark.exists() and not (self.path.exists() and self.path.stat().st_size):
            raise Damaged(
                f"{self.path.name} was deleted or emptied. Restore a backup, or delete "
                f"{self._created_mark.name} beside it to start with no data and no client keys."
            )
        if not self.path.exists():
            self.mark_sound()
            # SQLite gives its journal files the same permissions.
            self.path.touch(0o600)
        holder = self.connect()
        holder.execute("PRAGMA schema_version").fetchall()  # the first read opens the log
        _leave_mark(self._created_mark)
        self._held = self._inodes()
        self._holder = holder

    def _inodes(self) -> list[int | None]:
        return [inode_of(self.path), inode_of(self._log)]


def connect_existing(file: Path, timeout: float = LOCK_WAIT) -> sqlite3.Connection:
    """A plain connection. Unlike SQLite's default, it does not make a file that is missing."""
    address = f"{file.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(
        address, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
    )


def is_corruption(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT


def inode_of(file: Path) -> int | None:
    try:
        return file.stat().st_ino
    except OSError:
        return None


def _leave_mark(mark: Path) -> None:
    with contextlib.suppress(OSError):  # a full disk can still be read
        mark.touch(0o600)


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switching does not wait for locks as other statements do, and workers start together."""
    deadline = time.monotonic() + LOCK_WAIT
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
