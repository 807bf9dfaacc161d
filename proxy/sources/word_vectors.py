"""Meets a step's need to match across languages, and fetches the word vectors for it."""

import asyncio
import threading
from functools import partial
from typing import TYPE_CHECKING

import structlog
from platformdirs import user_cache_path

from proxy.core.plan import Need
from proxy.core.protocols import RequestContext
from proxy.core.threads import SMALL, offload
from proxy.engine.relevance import MeaningNeed
from proxy.sources.word_vectors_options import WordVectorOptions

# These bring numpy, which start-up should not wait for.
if TYPE_CHECKING:
    from proxy.retrieval.embeddings import Vectors
    from proxy.retrieval.multilingual import MultilingualVectors
    from proxy.retrieval.vector_files import VectorFiles

log = structlog.get_logger()


class WordVectors:
    """The supplier of scores from the multilingual word vectors. No request waits for them."""

    def __init__(self, options: WordVectorOptions) -> None:
        self._options = options
        self._vectors: MultilingualVectors | None = None
        self._fetcher: threading.Thread | None = None
        self._opening = threading.Lock()
        self._last_fault = ""

    async def supply(self, need: Need, context: RequestContext) -> Vectors | None:
        assert isinstance(need, MeaningNeed)
        why_not = "" if self._vectors else await asyncio.to_thread(self._open, context.offline)
        if self._vectors:
            # However short the text, the table may have to be read from the disk.
            return await offload(SMALL + 1, partial(self._vectors.nearness, need.index, need.query))
        context.warn(
            "the question is in another language than the text, and passages were chosen "
            f"without the word vectors: {why_not}"
        )
        return None

    def _open(self, offline: bool) -> str:
        """Open the vectors, or say why not. Faults name paths and hosts, so they go to the log."""
        if not self._options.enabled:
            return "`word_vectors.enabled` is false"
        from proxy.retrieval.multilingual import MultilingualVectors
        from proxy.retrieval.vector_files import VectorsUnavailable

        with self._opening:
            try:
                files = files_for(self._options)
                if not files.ready:
                    return "run `ctxmode download`" if offline else self._start_fetching(files)
                self._vectors = self._vectors or MultilingualVectors(files.folder)
            except (VectorsUnavailable, OSError) as error:
                self._log_fault(error)
                return "their folder cannot be used; see the server's log"
        return ""

    def _start_fetching(self, files: VectorFiles) -> str:
        """Fetch them in the background if it is time to, and say how that stands."""
        if files.is_paused:
            return "fetching them failed, and will be tried again later; see the server's log"
        if not (self._fetcher and self._fetcher.is_alive()):
            files.folder.mkdir(parents=True, exist_ok=True)
            # A daemon, so that a download never holds up the server's exit.
            self._fetcher = threading.Thread(target=self._fetch, args=[files], daemon=True)
            self._fetcher.start()
        return "they are being fetched"

    def _fetch(self, files: VectorFiles) -> None:
        from proxy.retrieval.vector_files import VectorsUnavailable

        try:
            # A worker that waited for the lock finds the work done, or the failure recorded.
            with files.lock():
                if not files.ready and not files.is_paused:
                    log.info("fetching word vectors", source=str(files.source or files.model))
                    files.fetch(quietly=True)
                    log.info("word vectors ready", folder=str(files.folder))
        except (VectorsUnavailable, OSError) as error:
            self._log_fault(error)

    def _log_fault(self, error: Exception) -> None:
        if str(error) != self._last_fault:
            self._last_fault = str(error)
            log.warning("word vectors unavailable", cause=self._last_fault)


def files_for(options: WordVectorOptions) -> VectorFiles:
    """The files that these settings name."""
    from proxy.retrieval.vector_files import VectorFiles

    cache = options.cache_dir or user_cache_path("ctxmode")
    return VectorFiles(options.model, options.folder, cache)
