"""One HTTP request and its response, directly on ASGI."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from starlette.types import Receive, Scope, Send

from proxy.core.errors import ProxyError
from proxy.server.metrics import count_error_response
from proxy.server.protocol import GONE
from proxy.upstream.headers import read_headers

Headers = Sequence[tuple[str, str]]
_WITH_BODY = ("POST", "PUT", "PATCH")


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
        self.query: str = scope.get("query_string", b"").decode("latin-1")
        self.peer: str = (scope.get("client") or ("",))[0]
        self.headers = read_headers(scope["headers"])
        self.started = False
        self.length = int(self.headers.get("content-length", 0))
        # Only HTTP/1 has to announce a body.
        may_be_unannounced = self.method in _WITH_BODY and scope.get("http_version", "")[:1] != "1"
        self.has_body = bool(
            self.length or "transfer-encoding" in self.headers or may_be_unannounced
        )
        self.amend_headers: Callable[[Headers], Awaitable[Headers]] | None = None
        """Has the last word on the headers of whatever response is sent."""
        self._has_more = self.has_body
        self._gone: asyncio.Future[None] | None = scope.get("state", {}).get(GONE)
        self._body_read: asyncio.Event | None = None

    async def chunks(self) -> AsyncIterator[bytes]:
        while self._has_more:
            yield await self._chunk()

    async def _chunk(self) -> bytes:
        message = await self._receive()
        self._has_more = message.get("more_body", False)
        if message["type"] == "http.disconnect":
            raise HungUp
        if self._body_read and not self._has_more:
            self._body_read.set()
        return bytes(message.get("body", b""))

    async def _disconnect(self) -> None:
        """Return when the client has gone, by ASGI's own means."""
        if self._has_more:
            self._body_read = asyncio.Event()
            await self._body_read.wait()
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def unless_hung_up(self, work: Awaitable[object]) -> None:
        """Do the work, but cancel it if the client goes, so that the upstream stops too."""
        gone = self._gone or asyncio.create_task(self._disconnect())
        task = asyncio.current_task()
        assert task is not None

        def cancel(_: object) -> None:
            if is_working:
                task.cancel()

        is_working = True
        gone.add_done_callback(cancel)
        try:
            await work
        except asyncio.CancelledError:
            task.uncancel()
            if gone.done():
                raise HungUp from None
            raise Stopping("The proxy was stopped before this request ended.") from None
        finally:
            is_working = False
            gone.remove_done_callback(cancel)
            if gone is not self._gone:
                gone.cancel()

    async def start(self, status: int, headers: Headers) -> None:
        if self.amend_headers:
            headers = await self.amend_headers(headers)
        self.started = True
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self) -> None:
        await self._send({"type": "http.response.body"})

    async def respond(self, status: int, body: bytes, headers: Headers) -> None:
        if status >= 400:
            count_error_response(status)
        described = [("content-type", "application/json"), ("content-length", str(len(body)))]
        await self.start(status, [*described, *headers])
        await self._send({"type": "http.response.body", "body": body})
