"""Opens the stores that the settings name. It imports little, so that commands start quickly."""

from functools import cached_property
from pathlib import Path
from typing import Self

from proxy.archive.reader import ArchiveReader
from proxy.core.errors import ConfigError
from proxy.core.protocols import KeyValueStore
from proxy.core.scope import tenant_of
from proxy.settings import Settings
from proxy.stores.database import Database
from proxy.stores.schema import installation_secret, migrate
from proxy.stores.sqlite import SqliteDatabase


class Storage:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = _private_folder(settings.data_dir)
        self._disposable: dict[str, KeyValueStore] = {}
        self.database: Database = SqliteDatabase(self._folder / "ctxmode.db")
        migrate(self.database)
        self.archive = ArchiveReader(self.database)

    @cached_property
    def secret(self) -> bytes:
        return installation_secret(self.database)

    def tenant(self, given: str | None = None) -> str:
        """The tenant that a command acts for: the one given, or that of the operator's own key."""
        return given or tenant_of(self._settings.key, self.secret)

    def disposable(self, name: str, size_limit: int = 256 << 20) -> KeyValueStore:
        """The key-value store of this name. Each has a size limit of its own, in bytes."""
        from proxy.stores.disk import DiskStore

        if name not in self._disposable:
            self._disposable[name] = DiskStore(self._folder / name, size_limit)
        return self._disposable[name]

    def close(self) -> None:
        for store in self._disposable.values():
            store.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _private_folder(folder: Path) -> Path:
    """A folder that is already in other use keeps its permissions; our files have their own."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
            folder.chmod(0o700)
    except OSError as error:
        raise ConfigError(f"data_dir: cannot use {folder}: {error.strerror}") from None
    return folder
