"""A provider as a source: fetched when stale, and never blank without a warning."""

import asyncio
import math
import time
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import TYPE_CHECKING

import msgspec
import structlog

from proxy.core.answer import Answer
from proxy.core.body import digest
from proxy.core.errors import ConfigError, ProxyError
from proxy.core.material import Material
from proxy.core.protocols import KeyValueStore, RequestContext
from proxy.sources.options import EnvOptions, FolderOptions, HttpOptions, ProviderOptions
from proxy.sources.providers import Document, Provider
from proxy.sources.providers.files import FileProvider
from proxy.sources.providers.simple import EnvProvider, HttpProvider

# It brings numpy, which start-up should not wait for.
if TYPE_CHECKING:
    from proxy.sources.providers.library import DocumentLibrary

PROVIDERS = "providers"
_log = structlog.get_logger()
_WAIT_FOR_FIRST, _WAIT_FOR_NEWER = 30, 1
_MOST_NAMED = 3


class ProviderSource:
    def __init__(self, name: str, options: ProviderOptions, store: KeyValueStore) -> None:
        """Raises `ValueError` for an unknown type. `store` keeps the last good content."""
        self._name, self.options, self._store = name, options, store
        self._provider = _provider_for(options, store)
        self._key = f"provider/{digest(f'{name} {options.model_dump_json()}'.encode()).hex()}"
        self._library: DocumentLibrary | None = None
        self._problem = ""
        self._checked = -math.inf
        self._refreshing: asyncio.Task[None] | None = None

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        await self._freshen()
        library, problem = self._library, self._problem
        if library is None:
            context.warn(f"provider {self._name} has no content: {problem or 'still loading'}")
            return ()
        if problem:
            context.warn(f"provider {self._name} failed ({problem}); using its last good content")
        if library.unread:
            context.warn(f"provider {self._name} left out {_some_of(library.unread)}")
        elif not library.documents:
            context.warn(f"provider {self._name} is empty")
        return await asyncio.to_thread(library.offer, context.conversation, context.model)

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        """No conversation changes a provider."""

    def inspect(self) -> Sequence[Document]:
        """All that the provider has now, for `doctor`. Raises `ConfigError` if it fails."""
        try:
            return self._provider.fetch()
        except Exception as error:  # a plugin may raise anything
            raise ConfigError(f"It cannot be read: {_describe(error)}.") from None

    async def _freshen(self) -> None:
        """A slow provider holds up only the request that finds it stale, and that briefly."""
        idle = self._refreshing is None or self._refreshing.done()
        starts = idle and time.monotonic() - self._checked >= self.options.refresh
        if starts:
            self._refreshing = asyncio.create_task(asyncio.to_thread(self._refresh))
        if self._refreshing and (starts or self._library is None):
            wait = _WAIT_FOR_NEWER if self._library else _WAIT_FOR_FIRST
            await asyncio.wait([self._refreshing], timeout=wait)

    def _refresh(self) -> None:
        from proxy.sources.providers.library import DocumentLibrary

        try:
            documents = list(self._provider.fetch())
            if self._library is None or documents != self._library.documents:
                self._library = DocumentLibrary(self._name, documents)
                self._store.put(self._key, msgspec.msgpack.encode(documents))
            self._problem = ""
        except Exception as error:  # a plugin may raise anything
            self._problem = _describe(error)
            _log.warning("provider failed", provider=self._name, error=self._problem)
            if self._library is None and (kept := self._store.get(self._key)):
                self._library = DocumentLibrary(
                    self._name, msgspec.msgpack.decode(kept, type=list[Document])
                )
        finally:
            self._checked = time.monotonic()


def _some_of(unread: Sequence[str]) -> str:
    named, more = ", ".join(unread[:_MOST_NAMED]), len(unread) - _MOST_NAMED
    return f"{named} and {more} more, which `ctxmode doctor` lists" if more > 0 else named


def _describe(error: Exception) -> str:
    """Callers read this, so it names no path or URL."""
    cause = getattr(error, "reason", error)
    if isinstance(cause, OSError) and cause.strerror:
        return cause.strerror
    return str(error) if isinstance(error, ProxyError) else type(error).__name__


def _provider_for(options: ProviderOptions, store: KeyValueStore) -> Provider:
    if isinstance(options, FolderOptions):
        return FileProvider(options, store)
    if isinstance(options, EnvOptions):
        return EnvProvider(options)
    if isinstance(options, HttpOptions):
        return HttpProvider(options)
    plugins = entry_points(group="ctxmode.providers")
    if options.type not in plugins.names:
        known = ", ".join(["folder", "project", "env", "http", *sorted(plugins.names)])
        raise ValueError(f"type: unknown provider {options.type!r}; the types are {known}")
    try:
        provider: Provider = plugins[options.type].load()(**options.options)
    except TypeError as error:
        raise ValueError(f"options: {error}") from None
    return provider
