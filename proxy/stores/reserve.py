"""Disk space set aside beside an SQLite file, because deleting from it takes room too."""

import contextlib
import os
import shutil
from pathlib import Path

_SIZE = 16 << 20


def set_aside(database: Path) -> None:
    """A database smaller than the reserve is not what fills a disk, and gets none."""
    with contextlib.suppress(OSError):
        if (
            not _reserve(database).exists()
            and database.stat().st_size > _SIZE
            and shutil.disk_usage(database.parent).free > 2 * _SIZE
        ):
            # Zeros would take no room on a file system that compresses.
            _reserve(database).write_bytes(os.urandom(_SIZE))


def release(database: Path) -> None:
    _reserve(database).unlink(missing_ok=True)


def _reserve(database: Path) -> Path:
    return database.with_suffix(".reserve")
