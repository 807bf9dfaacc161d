"""One HTTP request and its response, directly on ASGI."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence

from starlette.types import Receive, Scope, Send

from proxy.core.errors import ProxyError, TooLarge
from proxy.server.metrics import count_error_response
from proxy.server.protocol import GONE


class HungUp(Exception):
    """The client went away."""


class Stopping(ProxyError):
    status = 503
    code = "server_stopping"


class HttpConnection:
    """A `Client`. FastAPI's request and response objects would double the cost of a call."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self.method: str = scope["method"]
        self.query: str = scope["query_string"].decode("latin-1")
        self.peer: str = (scope.get("client") or ("",))[0]
        self.headers: dict[str, str] = {}
        for raw_name, raw_value in scope["headers"]:
            name, value = raw_name.decode("latin-1"), raw_value.decode(errors="replace")
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self.started = False
        self.has_body = (
            self.headers.get("content-length", "0") != "0" or "transfer-encoding" in self.headers
        )
        self._has_more = self.has_body
        self._gone: asyncio.Future[None] = scope["state"][GONE]

    async def chunks(self) -> AsyncIterator[bytes]:
        while self._has_more:
            yield await self._chunk()

    async def _chunk(self) -> bytes:
        message = await self._receive()
        self._has_more = message.get("more_body", False)
        if message["type"] == "http.disconnect":
            raise HungUp
        return bytes(message.get("body", b""))

    async def body(self, limit: int) -> bytes:
        size, chunks = 0, []
        if int(self.headers.get("content-length", 0)) <= limit:
            while self._has_more and size <= limit:
                chunks.append(await self._chunk())
                size += len(chunks[-1])
            if size <= limit:
                return b"".join(chunks)
        raise TooLarge(f"The request body is over the limit of {limit / 2**20:g} MB (max_body_mb).")

    async def unless_hung_up(self, work: Awaitable[object]) -> None:
        """Do the work, but cancel it if the client goes, so that the upstream stops too."""
        task = asyncio.current_task()
        assert task is not None

        def cancel(_: object) -> None:
            if is_working:
                task.cancel()

        is_working = True
        self._gone.add_done_callback(cancel)
        try:
            await work
        except asyncio.CancelledError:
            task.uncancel()
            if self._gone.done():
                raise HungUp from None
            raise Stopping("The proxy was stopped before this request ended.") from None
        finally:
            is_working = False
            self._gone.remove_done_callback(cancel)

    async def start(self, status: int, headers: Sequence[tuple[str, str]]) -> None:
        self.started = True
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self) -> None:
        await self._send({"type": "http.response.body"})

    async def respond(self, status: int, body: bytes, headers: Sequence[tuple[str, str]]) -> None:
        if status >= 400:
            count_error_response(status)
        described = [("content-type", "application/json"), ("content-length", str(len(body)))]
        await self.start(status, [*described, *headers])
        await self._send({"type": "http.response.body", "body": body})
