"""Disposable data in a diskcache folder."""

import contextlib
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import diskcache
import structlog
from diskcache.core import MODE_BINARY, MODE_RAW

_log = structlog.get_logger()
_PATIENCE = 2


class _BytesOnly(diskcache.Disk):  # type: ignore[misc]
    """Never unpickles, whatever the folder's rows claim to be."""

    def get(self, key: Any, raw: bool) -> Any:
        return key if raw else ""

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        if mode not in (MODE_RAW, MODE_BINARY):
            return None
        return super().fetch(mode, filename, value, read)


class DiskStore:
    """A `KeyValueStore` that all workers on one machine share. When full, the oldest data goes."""

    def __init__(self, folder: Path, size_limit: int) -> None:
        self._folder, self._size_limit = folder, size_limit

    @cached_property
    def _cache(self) -> Any:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return diskcache.Cache(self._folder, _PATIENCE, _BytesOnly, size_limit=self._size_limit)

    @contextlib.contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, diskcache.Timeout) as error:
            _log.warning("disposable store failed", store=self._folder.name, error=repr(error))

    def get(self, key: str) -> bytes | None:
        with self._forgiving():
            value = self._cache.get(key)
            return value if isinstance(value, bytes) else None
        return None

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        return [self.get(key) for key in keys]

    def put(self, key: str, value: bytes, lifetime: float | None = None) -> None:
        with self._forgiving():
            self._cache.set(key, value, lifetime)

    def put_many(self, values: Mapping[str, bytes], lifetime: float | None = None) -> None:
        with self._forgiving(), self._cache.transact():
            for key, value in values.items():
                self._cache.set(key, value, lifetime)

    def add(self, key: str, value: bytes, lifetime: float | None = None) -> bool:
        with self._forgiving():
            return bool(self._cache.add(key, value, lifetime))
        return True

    def delete(self, key: str) -> None:
        with self._forgiving():
            self._cache.delete(key)

    def keys(self, prefix: str = "") -> Iterator[str]:
        with self._forgiving():
            self._cache.expire()
            yield from (key for key in self._cache if key and key.startswith(prefix))

    def close(self) -> None:
        if "_cache" in vars(self):
            self._cache.close()
