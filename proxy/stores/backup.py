"""Copying an SQLite database that is in use to a new file."""

import contextlib
import errno
import os
import tempfile
from pathlib import Path

from proxy.stores.sqlite import SqliteDatabase


def back_up(source: Path, target: Path) -> None:
    """Write the database as it is at one moment. `target` appears whole, or not at all.

    The source is not migrated, so a backup made before an upgrade suits the older version.
    """
    _refuse_existing(target)
    prefix = f".{target.name}.partial-"
    with tempfile.TemporaryDirectory(prefix=prefix, dir=target.parent) as folder:
        partial = Path(folder, "backup.db")
        partial.touch(0o600)
        with contextlib.closing(SqliteDatabase(source)) as database:
            database.copy_into(partial)
        with partial.open("r+b") as written:
            os.fsync(written.fileno())
        try:
            target.hardlink_to(partial)  # unlike renaming, this never replaces a file
        except OSError:
            # Some file systems have no hard links.
            _refuse_existing(target)
            partial.rename(target)


def _refuse_existing(target: Path) -> None:
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, "it exists, and a backup replaces no file", str(target))
