"""Meets a step's need for similarities, embedding each text once."""

import asyncio
import time
from collections.abc import Sequence

import numpy as np

from proxy.core.errors import ProxyError
from proxy.core.memo import Memo
from proxy.core.plan import Need
from proxy.core.protocols import RequestContext
from proxy.engine.relevance import SimilarityNeed
from proxy.retrieval.embeddings import Embedder, Vectors, similarities

_BATCH = 32
"""Text Embeddings Inference takes no more by default."""
_CALLS_AT_ONCE = 4
_CACHE_BYTES = 200_000_000
_PAUSE_SECONDS = 30


class Similarities:
    """The supplier of cosines from an embeddings endpoint."""

    def __init__(self, embedder: Embedder, timeout: float) -> None:
        self._embedder, self._timeout = embedder, timeout
        self._vectors: Memo[tuple[str, str], Vectors] = Memo(_CACHE_BYTES, lambda v: v.nbytes + 600)
        self._failure, self._paused_until = "", 0.0

    async def supply(self, need: Need, context: RequestContext) -> Sequence[float] | None:
        assert isinstance(need, SimilarityNeed)
        tenant, texts = context.scope.tenant, [need.question, *need.passages]
        vectors = {text: self._vectors.get((tenant, text)) for text in texts}
        known = {text: vector for text, vector in vectors.items() if vector is not None}
        if missing := [text for text in vectors if text not in known]:
            if context.offline:
                return None
            if failure := await self._fetch(missing, tenant, known):
                context.warn(f"passages were ranked without the embeddings endpoint: {failure}")
                return None
            note = {"model": self._embedder.name, "texts": len(missing)}
            context.note("embeddings", note | {"characters": sum(map(len, missing))})
        if len({len(vector) for vector in known.values()}) > 1:
            self._vectors = Memo(_CACHE_BYTES, lambda v: v.nbytes + 600)
            context.warn("the embeddings endpoint changed the size of its vectors")
            return None
        return await asyncio.to_thread(_cosines, [known[text] for text in texts])

    async def _fetch(self, texts: list[str], tenant: str, known: dict[str, Vectors]) -> str:
        """Add to `known`, or say why not. What came before a failure is kept for the next time."""
        if time.monotonic() < self._paused_until:
            return self._failure
        batches = (texts[at : at + _BATCH] for at in range(0, len(texts), _BATCH))
        before = len(known)

        async def work() -> None:
            for batch in batches:
                for text, vector in zip(batch, await self._embedder.embed(batch), strict=True):
                    known[text] = self._vectors.put((tenant, text), vector.copy())

        workers = [asyncio.create_task(work()) for _ in range(_CALLS_AT_ONCE)]
        try:
            await asyncio.wait_for(asyncio.gather(*workers), self._timeout)
        except (ProxyError, TimeoutError) as error:
            self._failure = str(error) or f"it took more than {self._timeout:g} seconds"
            # An endpoint that is down must not make every request wait.
            if len(known) == before:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
            return self._failure
        finally:
            for worker in workers:
                worker.cancel()
        return ""


def _cosines(vectors: list[Vectors]) -> list[float]:
    """Those of the first vector with each of the others."""
    return [float(cosine) for cosine in similarities(np.stack(vectors[1:]), vectors[0])]
