"""The embedder that calls an OpenAI-compatible `/embeddings` endpoint."""

import asyncio
from collections.abc import Sequence

import msgspec
import numpy as np

from proxy.core.errors import UpstreamFailed
from proxy.retrieval.embeddings import Vectors, normalised
from proxy.upstream.embeddings_options import EmbeddingsOptions
from proxy.upstream.routes import Route
from proxy.upstream.transport import Call, Transport


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


class EndpointEmbedder:
    def __init__(self, options: EmbeddingsOptions, transport: Transport) -> None:
        self.name = options.model
        self._route, self._transport = Route(options.url), transport
        self._headers = {"content-type": "application/json", "x-context-purpose": "embeddings"}
        if options.api_key:
            self._headers["authorization"] = f"Bearer {options.api_key.get_secret_value()}"

    async def embed(self, texts: Sequence[str]) -> Vectors:
        # OpenAI refuses an empty input, and JSON a lone surrogate.
        inputs = [text.encode(errors="replace").decode().strip() or "." for text in texts]
        body = msgspec.json.encode({"model": self.name, "input": inputs})
        response = await self._transport.send(
            Call(self._route, "embeddings", {}, body, own_headers=self._headers)
        )
        try:
            chunks = []
            while chunk := await response.read():
                chunks.append(chunk)
        finally:
            if not response.exhausted:
                response.close()
        if response.status != 200:
            raise UpstreamFailed(f"{self._route.address} answered with status {response.status}.")
        return await asyncio.to_thread(self._vectors, b"".join(chunks), len(texts))

    def _vectors(self, body: bytes, count: int) -> Vectors:
        try:
            rows = sorted(
                msgspec.json.decode(body, type=_Embeddings).data, key=lambda row: row.index
            )
            vectors = np.array([row.embedding for row in rows], np.float32)
        except ValueError:
            vectors = np.zeros((0, 0), np.float32)
        if len(vectors) != count or not vectors.size or not np.isfinite(vectors).all():
            raise UpstreamFailed(f"{self._route.address} did not give a vector for each text.")
        return normalised(vectors)
