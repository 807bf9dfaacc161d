"""A response on its way to the client."""

from collections.abc import Sequence
from typing import Protocol

EVENT_STREAM = "text/event-stream"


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

    def __init__(self, body: bytes, *, is_stream: bool = False, status: int = 200) -> None:
        self.status = status
        self.is_stream = is_stream
        self.headers: Sequence[tuple[str, str]] = [
            ("content-type", EVENT_STREAM if is_stream else "application/json"),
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
