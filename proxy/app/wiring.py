"""Builds the exchange from the settings."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from proxy.app.storage import Storage
from proxy.archive.writer import ArchiveWriter
from proxy.core.errors import BadRequest, ConfigError
from proxy.exchange.parsing import Parser
from proxy.exchange.pipeline import Exchange
from proxy.exchange.planning import Planner
from proxy.exchange.recording import Recorder
from proxy.exchange.sending import Sender
from proxy.modes.catalog import Catalog
from proxy.settings import Settings
from proxy.upstream.models import Models
from proxy.upstream.transport import Route, Transport


@dataclass(frozen=True, slots=True)
class App:
    settings: Settings
    storage: Storage
    transport: Transport
    exchange: Exchange


def load_catalog(settings: Settings) -> Catalog:
    catalog = Catalog(settings.modes, str(settings.config or "CTXMODE_MODES"))
    try:
        catalog.select(settings.mode)
    except BadRequest as error:
        raise ConfigError(f"{settings.config or 'settings'}: mode: {error}") from None
    return catalog


@contextlib.asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    """Everything that a server or a command needs, closed in the right order afterwards."""
    catalog = load_catalog(settings)
    async with contextlib.AsyncExitStack() as cleanup:
        storage = cleanup.enter_context(Storage(settings))
        writer = ArchiveWriter(storage.database)
        cleanup.callback(writer.stop)
        transport = Transport(settings.timeouts, storage.secret)
        cleanup.push_async_callback(transport.close)
        exchange = Exchange(
            Parser(catalog, settings.mode, Models(settings.models), Route(settings.upstream)),
            Planner(sources={}, suppliers={}),
            Recorder(writer),
            Sender(transport),
        )
        yield App(settings, storage, transport, exchange)
