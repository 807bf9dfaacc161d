"""Reading request bodies: each within its limit, and all together within the worker's."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Callable
from compression import zstd
from typing import IO, Self, cast

from proxy.core.errors import BadRequest, Overloaded, TooLarge, UnknownEncoding
from proxy.server.connection import HttpConnection

_STEP = 1 << 20
# Large bodies leave this share free, so that a flood of them keeps no ordinary request out.
_LARGE, _KEPT_FREE = 1 << 20, 0.25
_OPENERS: dict[str, Callable[[IO[bytes]], object]] = {
    "gzip": gzip.open,
    "x-gzip": gzip.open,
    "zstd": zstd.open,
}


class BodyLimits:
    """The limits on bodies, and how many bytes of them this worker now holds."""

    def __init__(self, largest: int, in_flight: int) -> None:
        self.largest, self.in_flight = largest, in_flight
        self.held = 0


class HeldBody:
    """One request's body, which counts against the worker's limit until the block ends."""

    def __init__(self, connection: HttpConnection, limits: BodyLimits) -> None:
        self._connection, self._limits = connection, limits
        self._claimed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._limits.held -= self._claimed

    async def read(self) -> bytes:
        """All of it, decompressed."""
        encoding = self._connection.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", *_OPENERS):
            raise UnknownEncoding(f"Content-Encoding: use gzip or zstd, not {encoding[:40]!r}.")
        self._claim(self._connection.length)
        data = await self._joined(self._connection.chunks())
        return await self._joined(_inflated(data, encoding)) if encoding in _OPENERS else data

    async def _joined(self, chunks: AsyncIterator[bytes]) -> bytes:
        size, parts = 0, []
        async for chunk in chunks:
            size += len(chunk)
            self._claim(size)
            parts.append(chunk)
        return b"".join(parts)

    def _claim(self, size: int) -> None:
        """Make sure that the body may be this large."""
        limits = self._limits
        if size <= self._claimed:
            return
        if size > limits.largest:
            most = limits.largest / 2**20
            raise TooLarge(f"The request body is over the limit of {most:g} MB (max_body_mb).")
        others = limits.held - self._claimed
        room = limits.in_flight * (1 - _KEPT_FREE) if size > _LARGE else limits.in_flight
        if others and others + size > room:
            refusal = Overloaded("The proxy holds too many large requests (max_in_flight_mb).")
            refusal.headers["retry-after"] = "2"
            raise refusal
        limits.held, self._claimed = others + size, size


async def _inflated(data: bytes, encoding: str) -> AsyncIterator[bytes]:
    stream = cast("IO[bytes]", _OPENERS[encoding](io.BytesIO(data)))
    try:
        while chunk := await asyncio.to_thread(stream.read, _STEP):
            yield chunk
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise BadRequest(f"The request body is not valid {encoding}: {error}.") from None
