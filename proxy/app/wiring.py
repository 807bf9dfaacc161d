"""Builds the exchange from the settings."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

from proxy.app.modes import load_catalog, open_sources
from proxy.app.storage import Storage
from proxy.app.upstreams import load_models
from proxy.archive.writer import ArchiveWriter
from proxy.cache.options import STORE
from proxy.core.model import ECHO
from proxy.core.plan import Need
from proxy.core.protocols import Supplier
from proxy.dialects.registry import COMMON
from proxy.engine.relevance import MeaningNeed, SimilarityNeed
from proxy.engine.steps.document_notes import NotesNeed
from proxy.engine.steps.summary import SummaryNeed
from proxy.exchange.active_modes import ActiveModes
from proxy.exchange.background import Background
from proxy.exchange.caching import Caching
from proxy.exchange.gather import Gatherer
from proxy.exchange.parse import Parser
from proxy.exchange.pipeline import Exchange
from proxy.exchange.plan import Planner
from proxy.exchange.record import Recorder
from proxy.exchange.send import Sender
from proxy.exchange.shared_work import SHARED_WORK, SharedWork
from proxy.models.known import KnownModels
from proxy.models.table import Models
from proxy.review.replay import Replayer
from proxy.settings import Settings
from proxy.sources.histories import Histories
from proxy.sources.word_vectors import WordVectors
from proxy.stores.backlog import Backlog
from proxy.summaries.documents import DocumentNotes
from proxy.summaries.rolling import RollingSummaries
from proxy.summaries.scheduler import SUMMARIES, SummaryScheduler
from proxy.upstream.echo import EchoTransport
from proxy.upstream.http import HttpTransport
from proxy.upstream.routes import Routes
from proxy.upstream.translation import LiteLlmTransport
from proxy.upstream.transport import Transport, Transports


@dataclass(slots=True)
class App:
    """The parts that a server or a command works with."""

    settings: Settings
    storage: Storage
    models: Models
    modes: ActiveModes
    routes: Routes
    transport: Transport
    recorder: Recorder
    exchange: Exchange

    @property
    def replayer(self) -> Replayer:
        return Replayer(self.exchange, self.routes, self.models)

    def adopt(self, settings: Settings) -> None:
        """Take up other modes and sources. If they are faulty, nothing changes."""
        catalog = load_catalog(settings)
        sources = open_sources(settings, self.storage, self.modes.sources)
        self.modes.reload(catalog, sources, settings.suggestions)
        self.settings = settings


@contextlib.asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[App]:
    """Everything that a server or a command needs, closed in the right order afterwards."""
    async with contextlib.AsyncExitStack() as cleanup:
        storage = cleanup.enter_context(Storage(settings))
        recorder = Recorder(ArchiveWriter(storage.database))
        cleanup.callback(recorder.writer.stop)
        backlog = Backlog()
        cleanup.push_async_callback(backlog.close)
        http = HttpTransport(settings.timeouts, storage.secret)
        cleanup.push_async_callback(http.close)
        scheduler = SummaryScheduler(storage.disposable(SUMMARIES))
        cleanup.push_async_callback(scheduler.close)
        shared = None
        if settings.shared_work_mb:
            store = storage.disposable(SHARED_WORK, settings.shared_work_mb << 20)
            shared = SharedWork(store, storage.database)
            cleanup.callback(shared.close)
        background = Background()
        cleanup.push_async_callback(background.close)

        models = load_models(settings)
        routes = Routes(settings.upstream, settings.routes)
        transport = Transports(
            {
                "http": http,
                "litellm": LiteLlmTransport(settings.timeouts, COMMON),
                "echo": EchoTransport(partial(models.named, ECHO)),
            }
        )
        known_models = KnownModels(models, storage.disposable("windows", 16 << 20), transport)
        sources = open_sources(settings, storage, {})
        modes = ActiveModes(settings.mode, load_catalog(settings), sources, settings.suggestions)
        exchange = Exchange(
            parser=Parser(
                modes,
                routes,
                known_models,
                settings.identity,
                settings.archive.allow_opt_out,
                shared,
            ),
            gatherer=Gatherer(modes, Histories(storage.database), settings.max_body_bytes),
            caching=Caching(storage.disposable(STORE, settings.cache.size_limit), settings.cache),
            planner=Planner(_suppliers(settings, transport, scheduler), shared),
            recorder=recorder,
            sender=Sender(transport, known_models),
            models=models,
            database=storage.database,
            backlog=backlog,
            background=background,
        )
        yield App(settings, storage, models, modes, routes, transport, recorder, exchange)


def _suppliers(
    settings: Settings, transport: Transport, scheduler: SummaryScheduler
) -> dict[type[Need], Supplier]:
    suppliers: dict[type[Need], Supplier] = {
        SummaryNeed: RollingSummaries(scheduler),
        NotesNeed: DocumentNotes(scheduler),
        MeaningNeed: WordVectors(settings.word_vectors),
    }
    if settings.embeddings:
        from proxy.sources.similarities import Similarities
        from proxy.upstream.embeddings import EndpointEmbedder

        embedder = EndpointEmbedder(settings.embeddings, transport)
        suppliers[SimilarityNeed] = Similarities(embedder, settings.embeddings.timeout)
    return suppliers
