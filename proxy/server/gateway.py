"""The model API: everything under `/v1` and Azure's `/openai`, with or without `/m/<mode>`."""

import re
from functools import partial
from urllib.parse import unquote

import structlog
from starlette.types import Receive, Scope, Send

from proxy.app.storage import SERVER_STORE
from proxy.app.wiring import App
from proxy.core.errors import BadRequest, NoWebSockets, ProxyError
from proxy.core.protocols import Dialect
from proxy.dialects.registry import DIALECTS, dialect_of_client
from proxy.exchange.parse import PATH_PREFIX
from proxy.exchange.stages import Inbound
from proxy.server.access import Access, Admitted
from proxy.server.bodies import BodyLimits, HeldBody
from proxy.server.callers import kind_of_caller
from proxy.server.connection import HttpConnection, HungUp
from proxy.server.key_routes import KeyRoutes
from proxy.server.origins import Origins, is_preflight
from proxy.server.pass_through import PassThrough, model_in
from proxy.upstream.headers import with_key, without_key
from proxy.upstream.routes import Route

API_PATH = re.compile(r"(?:/m/(?P<mode>[^/]+))?(?:/v1/+|/+(?=openai/))(?P<path>.*)", re.DOTALL)
_BY_PATH = {path: each for each in DIALECTS.values() for path in (each.path, each.count_path)}
_log = structlog.get_logger()


class Gateway:
    """Turns an HTTP call into an `Inbound` for the exchange, and errors into responses."""

    def __init__(self, app: App, access: Access) -> None:
        self._app, self._access = app, access
        self._key_routes = KeyRoutes(app.routes, app.storage.disposable(SERVER_STORE))
        self._pass_through = PassThrough(app.routes, self._key_routes, app.transport)
        self._origins = Origins(app.transport)
        in_flight = int(app.settings.max_in_flight_mb * 2**20)
        self._limits = BodyLimits(app.settings.max_body_bytes, in_flight)

    async def serve(self, url: re.Match[str], scope: Scope, receive: Receive, send: Send) -> None:
        connection = HttpConnection(scope, receive, send)
        _, endpoint = _split(url["path"])
        dialect = _BY_PATH.get(endpoint) if connection.method == "POST" else None
        spoken = dialect or dialect_of_client(connection.headers)
        try:
            with HeldBody(connection, self._limits) as body:
                await self._serve(connection, body, url, dialect)
            await connection.end()
        except HungUp:
            pass
        except ProxyError as error:
            await _report(connection, error, spoken)
        except RecursionError:
            failure = BadRequest("The request body's JSON is nested too deeply.")
            await _report(connection, failure, spoken)
        except Exception:
            _log.exception("unexpected error")
            unexpected = ProxyError("ctxmode failed on this request. Its log has the details.")
            await _report(connection, unexpected, spoken)

    async def _serve(
        self,
        connection: HttpConnection,
        body: HeldBody,
        url: re.Match[str],
        dialect: Dialect | None,
    ) -> None:
        headers, path = connection.headers, url["path"]
        is_from_page = "origin" in headers
        if is_from_page:
            self._permit_page_as(self._pass_through.usual_route(connection), connection, dialect)
        if "websocket" in headers.get("upgrade", "").lower():
            raise NoWebSockets("ctxmode does not take WebSockets. Send the request over HTTP.")
        if is_preflight(connection.method, headers):
            await connection.unless_hung_up(self._pass_through.preflight(connection, path))
            return
        admitted = await self._admit(connection)
        if dialect is None:
            relaying = self._pass_through.relay(connection, body, path, admitted)
            await connection.unless_hung_up(relaying)
            return
        data, (prefix, endpoint) = await body.read(), _split(path)
        if is_from_page and self._app.routes.configured:
            route = self._app.routes.for_model(await model_in(data))
            self._permit_page_as(route, connection, dialect)
        tenant, caller, signed, query = admitted
        mode = unquote(url["mode"] or "")
        inbound = Inbound(dialect, data, signed, tenant, query, mode, caller, prefix)
        if endpoint == dialect.count_path:
            await connection.unless_hung_up(self._app.exchange.count(inbound, connection))
        else:
            await connection.unless_hung_up(self._exchange(inbound, connection))

    def _permit_page_as(
        self, route: Route, connection: HttpConnection, dialect: Dialect | None
    ) -> None:
        """Let a page read the response if this upstream would."""
        path = (dialect or dialect_of_client(connection.headers)).path
        connection.amend_headers = partial(self._origins.amended, route, path, connection.headers)

    async def _admit(self, connection: HttpConnection) -> Admitted:
        headers, query = connection.headers, connection.query
        tenant = await self._access.admit(headers, query)
        if self._access.requires_keys:
            # A client key ends here. Its holder goes on with the operator's key.
            signed = with_key(headers, self._app.settings.key)
            return Admitted(tenant, "operator", signed, without_key(query))
        holds_keys = self._app.routes.hold_keys
        caller = kind_of_caller(connection.peer, headers) if holds_keys else "stranger"
        return Admitted(tenant, caller, headers, query)

    async def _exchange(self, inbound: Inbound, connection: HttpConnection) -> None:
        served = await self._app.exchange.handle(inbound, connection)
        if served.state == "complete":
            await self._key_routes.note(inbound.tenant, served.parsed.route)


def _split(path: str) -> tuple[str, str]:
    """A path's prefix, which only Azure's clients send, and the endpoint after it."""
    path = unquote(path).rstrip("/")
    prefix = PATH_PREFIX.match(path)
    return (prefix[0], path[prefix.end() :]) if prefix else ("", path)


async def _report(connection: HttpConnection, error: ProxyError, dialect: Dialect) -> None:
    """Send an error. Once a response has begun, leaving it unfinished is the only way to tell."""
    if "x-context-id" not in error.headers:
        _log.info("refused", status=error.status, code=error.code)
    if not connection.started:
        await connection.respond(error.status, dialect.write_error(error), [*error.headers.items()])
