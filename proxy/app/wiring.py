"""Builds the exchange from the settings."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass

from proxy.app.modes import load_catalog, open_sources
from proxy.app.storage import Storage
from proxy.app.upstreams import load_models
from proxy.archive.writer import ArchiveWriter
from proxy.cache.options import STORE
from proxy.core.plan import Need
from proxy.core.protocols import Supplier
from proxy.engine.relevance import SimilarityNeed
from proxy.engine.steps.document_notes import NotesNeed
from proxy.engine.steps.summary import SummaryNeed
from proxy.exchange.caching import Caching
from proxy.exchange.parsing import Parser
from proxy.exchange.pipeline import Exchange
from proxy.exchange.planning import Planner
from proxy.exchange.recording import Recorder
from proxy.exchange.sending.calls import Calls
from proxy.exchange.sending.retries import Retries
from proxy.exchange.sending.windows import Windows
from proxy.exchange.sessions import Sessions
from proxy.settings import Settings
from proxy.sources.histories import Histories
from proxy.summaries.documents import DocumentNotes
from proxy.summaries.rolling import RollingSummaries
from proxy.summaries.scheduler import SUMMARIES, SummaryScheduler
from proxy.upstream.routes import Routes
from proxy.upstream.translation import Translator
from proxy.upstream.transport import Transport


@dataclass(slots=True)
class App:
    settings: Settings
    storage: Storage
    transport: Transport
    exchange: Exchange

    def adopt(self, settings: Settings) -> None:
        """Take up other modes and sources. If they are faulty, nothing changes."""
        planner = self.exchange.planner
        catalog, sources = (
            load_catalog(settings),
            open_sources(settings, self.storage, planner.sources),
        )
        # A request that chose its mode a moment ago may still ask for a source that is now gone.
        planner.sources, planner.suggestions = {**planner.sources, **sources}, settings.suggestions
        self.exchange.parser.catalog, self.settings = catalog, settings


@contextlib.asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    """Everything that a server or a command needs, closed in the right order afterwards."""
    async with contextlib.AsyncExitStack() as cleanup:
        storage = cleanup.enter_context(Storage(settings))
        writer = ArchiveWriter(storage.database)
        cleanup.callback(writer.stop)
        transport = Transport(settings.timeouts, storage.secret)
        cleanup.push_async_callback(transport.close)
        scheduler = SummaryScheduler(storage.disposable(SUMMARIES))
        cleanup.push_async_callback(scheduler.close)
        exchange = _exchange(settings, storage, writer, transport, scheduler)
        yield App(settings, storage, transport, exchange)


def _exchange(
    settings: Settings,
    storage: Storage,
    writer: ArchiveWriter,
    transport: Transport,
    scheduler: SummaryScheduler,
) -> Exchange:
    routes = Routes(settings.upstream, settings.routes)
    windows = Windows(storage.disposable("windows", 16 << 20), transport)
    recorder = Recorder(writer, settings.archive.allow_opt_out)
    calls = Calls(routes, transport, Translator(settings.timeouts), recorder)
    sources = open_sources(settings, storage, {})
    planner = Planner(sources, _suppliers(settings, transport, scheduler), settings.suggestions)
    return Exchange(
        parser=Parser(
            load_catalog(settings), settings.mode, load_models(settings), routes, windows
        ),
        sessions=Sessions(Histories(storage.database), settings.max_body_bytes),
        planner=planner,
        caching=Caching(storage.disposable(STORE, settings.cache.size_limit), settings.cache),
        windows=windows,
        calls=calls,
        retries=Retries(planner, calls, windows),
        recorder=recorder,
    )


def _suppliers(
    settings: Settings, transport: Transport, scheduler: SummaryScheduler
) -> dict[type[Need], Supplier]:
    suppliers: dict[type[Need], Supplier] = {
        SummaryNeed: RollingSummaries(scheduler),
        NotesNeed: DocumentNotes(scheduler),
    }
    if settings.embeddings:
        from proxy.sources.similarities import Similarities
        from proxy.upstream.embeddings import EndpointEmbedder

        embedder = EndpointEmbedder(settings.embeddings, transport)
        suppliers[SimilarityNeed] = Similarities(embedder, settings.embeddings.timeout)
    return suppliers
