"""Opens the stores that the settings name. It imports little, so that commands start quickly."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from proxy.archive.interruptions import mark_interrupted
from proxy.archive.reader import ArchiveReader
from proxy.cache.buckets import unfile_user
from proxy.cache.options import STORE as ANSWER_STORE
from proxy.core.errors import BadRequest, ConfigError, StoreUnavailable
from proxy.settings import Settings
from proxy.stores.client_keys import ClientKeys, hash_of
from proxy.stores.database import Database
from proxy.stores.schema import installation_secret, migrate
from proxy.stores.sqlite import SqliteDatabase
from proxy.stores.tenants import tenant_of_command

if TYPE_CHECKING:
    from proxy.stores.disposable import DisposableStore

SQLITE_FILE = "ctxmode.db"
SERVER_STORE = "server"
"""The key-value store in which workers share rate counts and take turns at chores."""


class Storage:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = _private_folder(settings.data_dir)
        self._disposable: dict[str, DisposableStore[Any]] = {}
        self.database = self._open_database()
        migrate(self.database)
        with contextlib.suppress(StoreUnavailable):  # a full disk can still be read
            mark_interrupted(self.database)
        self.archive = ArchiveReader(self.database)
        self.client_keys = ClientKeys(self.database)

    @cached_property
    def secret(self) -> bytes:
        return installation_secret(self.database)

    @property
    def has_own_key(self) -> bool:
        return bool(self._settings.own_key)

    def tenant(self, given: str | None = None) -> str:
        """The tenant that a command acts for: the one given, or that of the operator's own key."""
        if given:
            return given
        keys = self.client_keys.all()
        if not keys:
            return tenant_of_command(self.database, self.secret, self._settings.own_key)
        if own := keys.get(hash_of(self._settings.own_key)):
            return own.tenant
        only, *others = tenants = sorted({key.tenant for key in keys.values()})
        if others:
            raise BadRequest(f"Say whose data with --tenant: {', '.join(tenants)}.")
        return only

    def disposable(self, name: str, size_limit: int = 256 << 20) -> DisposableStore[Any]:
        """The key-value store of this name. On disk each has a size limit of its own, in bytes."""
        if name not in self._disposable:
            self._disposable[name] = self._open_disposable(name, size_limit)
        return self._disposable[name]

    def forget_disposable(self, prefix: str, *, always_wipe: bool = False) -> int:
        """Delete the keys that start so from every key-value store, or raise `StoreUnavailable`."""
        erased = 0
        for name in self.disposable(SERVER_STORE).neighbours():
            with contextlib.closing(self._open_disposable(name, None)) as store:
                if name == ANSWER_STORE:
                    unfile_user(store, prefix, self._settings.cache.lifetime)
                erased += store.erase(prefix, always_wipe=always_wipe)
        return erased

    def _open_database(self) -> Database:
        if not (url := self._settings.postgres_url):
            return SqliteDatabase(self._folder / SQLITE_FILE)
        with _needing_extra("postgres_url"):
            from proxy.stores.postgres import PostgresDatabase
        return PostgresDatabase(url.get_secret_value())

    def _open_disposable(self, name: str, size_limit: int | None) -> DisposableStore[Any]:
        if not (url := self._settings.redis_url):
            from proxy.stores.disk import DiskStore

            return DiskStore(self._folder / name, size_limit)
        with _needing_extra("redis_url"):
            from proxy.stores.redis import RedisStore
        return RedisStore(url.get_secret_value(), name)

    def close(self) -> None:
        for store in self._disposable.values():
            store.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextlib.contextmanager
def _needing_extra(setting: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise ConfigError(f"{setting} needs an extra: pip install '.[cluster]'") from None


def _private_folder(folder: Path) -> Path:
    """A folder that is already in other use keeps its permissions; our files have their own."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
            folder.chmod(0o700)
    except OSError as error:
        raise ConfigError(f"data_dir: cannot use {folder}: {error.strerror}") from None
    return folder
