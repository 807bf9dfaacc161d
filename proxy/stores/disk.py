"""Disposable data in a diskcache folder."""

import contextlib
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import diskcache
from diskcache.core import DBNAME, MODE_BINARY, MODE_RAW

from proxy.core.errors import StoreUnavailable
from proxy.stores.disposable import DisposableStore
from proxy.stores.sqlite import rewrite_file
from proxy.stores.sqlite_file import inode_of, is_corruption

_PATIENCE = 2
# By default, each thread's connection to each store may take 96 MB of memory.
_SQLITE = {"sqlite_mmap_size": 0, "sqlite_cache_size": 128, "sqlite_secure_delete": 1}


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Never unpickles, whatever the folder's rows claim to be."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw else ""

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        if mode not in (MODE_RAW, MODE_BINARY):
            return None
        return super().fetch(mode, filename, value, read)


class DiskStore(DisposableStore[Any]):
    """All workers on one machine share it. When it is full, the oldest data goes.

    A folder that is corrupt, or has been deleted, starts again empty.
    """

    def __init__(self, folder: Path, size_limit: int | None) -> None:
        """With no size limit given, the folder keeps the one that it has."""
        super().__init__(folder.name)
        self._folder, self._file = folder, Path(folder, DBNAME)
        self._options = _SQLITE | ({"size_limit": size_limit} if size_limit else {})
        self._opening = threading.Lock()
        self._cache: Any = None
        self._opened: int | None = None

    def neighbours(self) -> list[str]:
        return [file.parent.name for file in self._folder.parent.glob(f"*/{DBNAME}")]

    def close(self) -> None:
        if self._cache is not None:
            self._cache.close()

    @contextlib.contextmanager
    def _backend(self) -> Iterator[Any]:
        inode = inode_of(self._file)
        try:
            yield self._current(inode)
        except diskcache.Timeout:
            raise StoreUnavailable(f"{self._folder} cannot be used: it is locked.") from None
        except (sqlite3.Error, OSError) as error:
            self._opened = None
            # Another worker may have replaced it already.
            if is_corruption(error) and inode_of(self._file) == inode:
                shutil.rmtree(self._folder, ignore_errors=True)
            raise StoreUnavailable(f"{self._folder} cannot be used: {error}.") from None

    def _current(self, inode: int | None) -> Any:
        with self._opening:
            if inode is None or inode != self._opened:
                self._folder.mkdir(mode=0o700, exist_ok=True)
                self._cache = diskcache.Cache(self._folder, _PATIENCE, _BytesOnly, **self._options)
                self._opened = inode_of(self._file)
            return self._cache

    def _get_many(self, cache: Any, keys: Sequence[str]) -> list[bytes | None]:
        return [value if isinstance(value, bytes) else None for value in map(cache.get, keys)]

    def _put_many(self, cache: Any, values: Mapping[str, bytes], lifetime: float | None) -> None:
        with cache.transact():
            for key, value in values.items():
                cache.set(key, value, lifetime)

    def _add(self, cache: Any, key: str, value: bytes, lifetime: float | None) -> bool:
        return bool(cache.add(key, value, lifetime))

    def _delete(self, cache: Any, key: str) -> None:
        cache.delete(key)

    def _count(self, cache: Any, key: str, amount: int, lifetime: float) -> tuple[int, float]:
        with cache.transact():
            total, end = cache.get(key, 0, expire_time=True)
            left = end - time.time() if end else lifetime
            cache.set(key, total + amount, left)
        return total + amount, left

    def _keys(self, cache: Any, prefix: str) -> Iterator[str]:
        cache.expire()
        return (key for key in cache if key and key.startswith(prefix))

    def _wipe(self, cache: Any) -> None:
        rewrite_file(self._file)
