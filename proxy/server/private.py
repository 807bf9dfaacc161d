"""A proxy that serves one program, on a thread of the process that started that program."""

import asyncio
import contextlib
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future

import uvicorn
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from proxy.app.storage import Storage
from proxy.app.wiring import open_app
from proxy.core.errors import NotFound
from proxy.dialects.registry import CHAT
from proxy.server.access import Access
from proxy.server.gateway import API_PATH, Gateway
from proxy.server.operations import operating
from proxy.server.reloading import reloading
from proxy.server.run import prepare_process, server_config
from proxy.server.startup import check_settings
from proxy.settings import Settings

TICKET_HEADER = "x-ctxmode-ticket"

_HOST = "127.0.0.1"
_PATH = re.compile(r"/(?P<upstream>\d{1,4})(?:/t/(?P<ticket>\w+))?(?P<rest>/.*)", re.DOTALL)
_DRAIN_TIMEOUT = 2


class PrivateProxy:
    """Serves only callers who show its ticket, and all as one tenant, whatever keys they bring.

    Each upstream has a base URL of its own, so a key goes only where the program meant it to.
    """

    def __init__(self, settings: Settings, tenant: str, budget: int | None) -> None:
        self._socket = socket.create_server((_HOST, 0))
        address = {"host": _HOST, "port": self._socket.getsockname()[1]}
        self.settings = settings.model_copy(
            update={**address, "workers": 1, "drain_timeout": _DRAIN_TIMEOUT}
        )
        self.tenant = tenant
        self.ticket = secrets.token_hex(16)
        self.started = time.time()
        self.record_ids: set[str] = set()
        """Of the requests that have ended."""
        self._budget = budget
        self._upstreams: list[str] = []
        self._gateways: list[Gateway] = []

    def base_url(self, upstream: str, with_ticket: bool = True) -> str:
        """The URL that leads to an upstream. Without the ticket, callers send `TICKET_HEADER`."""
        if upstream not in self._upstreams:
            self._upstreams.append(upstream)
        ticket = f"/t/{self.ticket}" if with_ticket else ""
        return f"http://{_HOST}:{self.settings.port}/{self._upstreams.index(upstream)}{ticket}/v1"

    def check(self) -> None:
        """Raise what is wrong with the settings, and make the data folder."""
        check_settings(self.settings)
        Storage(self.settings).close()

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        """Serve the upstreams that `base_url` was asked for, until the block ends."""
        prepare_process(self.settings)
        config = server_config(self.settings, lambda: self, lifespan="off")
        server, ready = uvicorn.Server(config), Future[None]()

        def run() -> None:
            try:
                with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
                    runner.run(self._serve(server, ready))
            except Exception as error:
                if ready.done():
                    raise
                ready.set_exception(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            ready.result()
            yield
        finally:
            server.should_exit = True
            thread.join()

    async def _serve(self, server: uvicorn.Server, ready: Future[None]) -> None:
        async with contextlib.AsyncExitStack() as running:
            for upstream in self._upstreams:
                settings = self.settings.model_copy(update={"upstream": upstream})
                app = await running.enter_async_context(open_app(settings))
                await running.enter_async_context(operating(app))
                await running.enter_async_context(reloading(app))
                app.recorder.watchers.append(lambda record: self.record_ids.add(record.id))
                self._gateways.append(Gateway(app, _OneTenant(app.storage, self.tenant)))
            # The socket is listening already, so a call that comes now only waits a moment.
            ready.set_result(None)
            await server.serve([self._socket])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = _PATH.fullmatch(scope["raw_path"].decode("latin-1"))
        url = path and API_PATH.match(path["rest"])
        if not (path and url and self._admits(path, dict(scope["headers"]))):
            refusal = CHAT.write_error(NotFound("Not a URL that `ctxmode run` gave out."))
            await Response(refusal, 404, media_type="application/json")(scope, receive, send)
            return
        scope["headers"] = self._headers_for_gateway(scope["headers"])
        await self._gateways[int(path["upstream"])].serve(url, scope, receive, send)

    def _admits(self, path: re.Match[str], headers: Mapping[bytes, bytes]) -> bool:
        shown = (path["ticket"] or "").encode() or headers.get(TICKET_HEADER.encode(), b"")
        is_known = int(path["upstream"]) < len(self._gateways)
        return is_known and secrets.compare_digest(shown, self.ticket.encode())

    def _headers_for_gateway(self, given: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
        headers = [(name, value) for name, value in given if name != TICKET_HEADER.encode()]
        if self._budget and b"x-context-budget" not in dict(headers):
            headers.append((b"x-context-budget", str(self._budget).encode()))
        return headers


class _OneTenant(Access):
    """For callers who have shown the ticket. Their keys are their own, and pass through."""

    def __init__(self, storage: Storage, tenant: str) -> None:
        super().__init__(storage)
        self._tenant = tenant

    @property
    def requires_keys(self) -> bool:
        return False

    async def admit(self, headers: Mapping[str, str], query: str) -> str:
        return self._tenant
