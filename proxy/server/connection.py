"""One HTTP request and its response, directly on ASGI."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Sequence

from starlette.types import Receive, Scope, Send

from proxy.core.errors import TooLarge


class HungUp(Exception):
    """The client went away."""


class Connection:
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
        self._body_read = asyncio.Event()
        if not self.has_body:
            self._body_read.set()

    async def chunks(self) -> AsyncIterator[bytes]:
        while not self._body_read.is_set():
            message = await self._receive()
            if message["type"] == "http.disconnect":
                self._body_read.set()
                raise HungUp
            if not message.get("more_body"):
                self._body_read.set()
            yield message.get("body", b"")

    async def body(self, limit: int) -> bytes:
        size, chunks = 0, []
        if int(self.headers.get("content-length", 0)) <= limit:
            async for chunk in self.chunks():
                chunks.append(chunk)
                if (size := size + len(chunk)) > limit:
                    break
            else:
                return b"".join(chunks)
        raise TooLarge(f"The request body is over the limit of {limit / 2**20:g} MB (max_body_mb).")

    async def unless_hung_up(self, work: Awaitable[object]) -> None:
        """Do the work, but cancel it if the client goes, so that the upstream stops too."""
        task = asyncio.current_task()
        assert task is not None

        async def watch() -> None:
            await self._body_read.wait()
            while (await self._receive())["type"] != "http.disconnect":
                pass
            task.cancel()

        watcher = asyncio.create_task(watch())
        try:
            await work
        except asyncio.CancelledError:
            if watcher.done() and not task.uncancel():
                raise HungUp from None
            raise
        finally:
            watcher.cancel()

    async def start(self, status: int, headers: Sequence[tuple[str, str]]) -> None:
        self.started = True
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self) -> None:
        await self._send({"type": "http.response.body"})

    async def respond(self, status: int, body: bytes, headers: Sequence[tuple[str, str]]) -> None:
        described = [("content-type", "application/json"), ("content-length", str(len(body)))]
        await self.start(status, [*described, *headers])
        await self._send({"type": "http.response.body", "body": body})
