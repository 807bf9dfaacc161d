"""Everything under `/v1` and `/m/<mode>/v1`."""

import re
from urllib.parse import unquote

import structlog
from starlette.types import Receive, Scope, Send

from proxy.app.wiring import App
from proxy.core.errors import BadRequest, ProxyError
from proxy.core.protocols import Dialect
from proxy.dialects.registry import CHAT, DIALECTS
from proxy.exchange.inbound import Inbound
from proxy.server.access import Access
from proxy.server.connection import Connection, HungUp

API_PATH = re.compile(r"(?:/m/(?P<mode>[^/]+))?/v1/+(?P<path>.*)", re.DOTALL)
_BY_PATH = {dialect.path: dialect for dialect in DIALECTS.values()}
_log = structlog.get_logger()


class Gateway:
    def __init__(self, app: App, access: Access) -> None:
        self._app = app
        self._access = access
        self._body_limit = int(app.settings.max_body_mb * 2**20)

    async def serve(self, url: re.Match[str], scope: Scope, receive: Receive, send: Send) -> None:
        connection = Connection(scope, receive, send)
        path = url["path"]
        dialect = _BY_PATH.get(unquote(path).rstrip("/")) if connection.method == "POST" else None
        try:
            tenant = await self._access.admit(connection.headers)
            if dialect:
                await self._exchange(connection, dialect, tenant, unquote(url["mode"] or ""))
            else:
                await connection.unless_hung_up(self._pass_through(connection, path))
            await connection.end()
        except HungUp:
            pass
        except ProxyError as error:
            await _report(connection, error, dialect or CHAT)
        except Exception:
            _log.exception("unexpected error")
            failure = ProxyError("ctxmode failed on this request. Its log has the details.")
            await _report(connection, failure, dialect or CHAT)

    async def _exchange(
        self, connection: Connection, dialect: Dialect, tenant: str, mode: str
    ) -> None:
        data = await connection.body(self._body_limit)
        inbound = Inbound(dialect, data, connection.headers, tenant, connection.query, mode)
        await connection.unless_hung_up(self._app.exchange.handle(inbound, connection))

    async def _pass_through(self, connection: Connection, path: str) -> None:
        """Relay a call that holds no conversation. An upload is streamed, whatever its size."""
        if ".." in re.split(r"[/\\;]", unquote(unquote(path))):
            raise BadRequest("The path may not leave the upstream's base URL.")
        headers = connection.headers
        length = headers.get("content-length")
        response = await self._app.transport.send(
            self._app.exchange.parser.route,
            path,
            headers,
            connection.chunks() if connection.has_body else None,
            method=connection.method,
            query=connection.query,
            own_headers={"content-length": length} if length else None,
        )
        try:
            await connection.start(response.status, response.headers)
            while chunk := await response.read():
                await connection.write(chunk)
        finally:
            response.close()
            _log.info("passed on", method=connection.method, path=path, status=response.status)


async def _report(connection: Connection, error: ProxyError, dialect: Dialect) -> None:
    """Once a response has begun, leaving it unfinished is the only way to tell the client."""
    if "x-context-id" not in error.headers:
        _log.info("refused", status=error.status, code=error.code)
    if not connection.started:
        await connection.respond(error.status, dialect.write_error(error), [*error.headers.items()])
