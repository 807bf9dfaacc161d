"""A response on its way to the client."""

import contextlib
from collections.abc import Sequence
from typing import Protocol

import msgspec

from proxy.core.redaction import redact_bytes

EVENT_STREAM = "text/event-stream"
_MOST_PEEKED = 1 << 20


class Response(Protocol):
    status: int
    headers: Sequence[tuple[str, str]]
    """Those that are safe to relay. They describe the bytes that `read` gives."""
    is_stream: bool

    async def read(self) -> bytes:
        """What has arrived, or nothing at the end. Raises `UpstreamFailed` if it breaks off."""

    @property
    def exhausted(self) -> bool: ...

    def close(self) -> None:
        """Hang up, unless it was read to its end."""


class Canned:
    """A response that the proxy already has in full."""

    def __init__(
        self,
        body: bytes,
        *,
        is_stream: bool = False,
        status: int = 200,
        headers: Sequence[tuple[str, str]] | None = None,
    ) -> None:
        self.status = status
        self.is_stream = is_stream
        if headers is None:
            headers = [("content-type", EVENT_STREAM if is_stream else "application/json")]
        self.headers: Sequence[tuple[str, str]] = [
            *[header for header in headers if header[0] != "content-length"],
            ("content-length", str(len(body))),
        ]
        self._body = body

    async def read(self) -> bytes:
        body, self._body = self._body, b""
        return body

    @property
    def exhausted(self) -> bool:
        return not self._body

    def close(self) -> None:
        self._body = b""


def not_served(message: str) -> Canned:
    """The 404 of a transport that has no server behind it to give one."""
    error = {"message": message, "type": "invalid_request_error", "code": "not_found"}
    return Canned(msgspec.json.encode({"error": error}), status=404)


class Peeked:
    """A response whose start has been looked at, and will be read again."""

    def __init__(self, response: Response, start: bytes, is_whole: bool) -> None:
        self.status, self.headers = response.status, response.headers
        self.is_stream = response.is_stream
        self.start, self.is_whole = start, is_whole
        self._response, self._unread = response, start

    async def read(self) -> bytes:
        unread, self._unread = self._unread, b""
        return unread or await self._response.read()

    @property
    def exhausted(self) -> bool:
        return not self._unread and self._response.exhausted

    def close(self) -> None:
        self._response.close()


async def peek(response: Response) -> Peeked:
    """Read an error or a plain answer. Blank lines that keep a connection alive end the wait."""
    start, is_whole = bytearray(), False
    try:
        while len(start) < _MOST_PEEKED and not is_whole:
            chunk = await response.read()
            start += chunk
            is_whole = not chunk
            if response.status < 400 and start.isspace():
                break
    except BaseException:
        response.close()
        raise
    return Peeked(response, bytes(start), is_whole)


async def without_secret(response: Response, secret: str) -> Response:
    """The response without a key that is not the caller's to see. Upstreams quote rejected keys."""
    if response.status < 400 or not secret:
        return response
    with contextlib.closing(await peek(response)) as error:
        body = redact_bytes(error.start, [secret])
    return Canned(body, status=error.status, headers=error.headers)
