"""Everything under `/v1` and `/m/<mode>/v1`."""

import re
from collections.abc import AsyncIterable, Mapping
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

import msgspec
import structlog
from starlette.types import Receive, Scope, Send

from proxy.app.storage import SERVER_STORE
from proxy.app.wiring import App
from proxy.core.errors import BadRequest, NotFound, ProxyError
from proxy.core.protocols import Dialect
from proxy.core.threads import offload
from proxy.dialects import wire
from proxy.dialects.registry import CHAT, DIALECTS, MESSAGES
from proxy.exchange.counts import COUNT_PATHS, count
from proxy.exchange.inbound import Inbound
from proxy.exchange.sending.relay import pass_on
from proxy.models.table import ECHO
from proxy.server.access import Access
from proxy.server.callers import kind_of_caller
from proxy.server.connection import HttpConnection, HungUp
from proxy.server.key_routes import KeyRoutes
from proxy.upstream.headers import credential_of, with_credential, without_key
from proxy.upstream.response import without_secret
from proxy.upstream.routes import Caller

API_PATH = re.compile(r"(?:/m/(?P<mode>[^/]+))?/v1/+(?P<path>.*)", re.DOTALL)
_BY_PATH = {dialect.path: dialect for dialect in DIALECTS.values()} | COUNT_PATHS
_log = structlog.get_logger()


class _Admitted(NamedTuple):
    tenant: str
    caller: Caller
    headers: Mapping[str, str]
    query: str


class _Named(msgspec.Struct):
    model: str = ""


class Gateway:
    def __init__(self, app: App, access: Access) -> None:
        self._app = app
        self._access = access
        self._routes = app.exchange.parser.routes
        self._key_routes = KeyRoutes(self._routes, app.storage.disposable(SERVER_STORE))
        self._body_limit = app.settings.max_body_bytes

    async def serve(self, url: re.Match[str], scope: Scope, receive: Receive, send: Send) -> None:
        connection = HttpConnection(scope, receive, send)
        path = unquote(url["path"]).rstrip("/")
        dialect = _BY_PATH.get(path) if connection.method == "POST" else None
        spoken = dialect or (MESSAGES if "anthropic-version" in connection.headers else CHAT)
        try:
            admitted = await self._admit(connection)
            if dialect:
                tenant, caller, headers, query = admitted
                data, mode = await connection.body(self._body_limit), unquote(url["mode"] or "")
                inbound = Inbound(dialect, data, headers, tenant, query, mode, caller=caller)
                await connection.unless_hung_up(self._exchange(inbound, path, connection))
            else:
                passing = self._pass_through(connection, url["path"], admitted, spoken)
                await connection.unless_hung_up(passing)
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

    async def _admit(self, connection: HttpConnection) -> _Admitted:
        headers, query = connection.headers, connection.query
        tenant = await self._access.admit(headers, query)
        if self._access.requires_keys:
            # A client key ends here. Its holder goes on with the operator's key.
            signed = with_credential(headers, self._app.settings.key)
            return _Admitted(tenant, "operator", signed, without_key(query))
        caller = kind_of_caller(connection.peer, headers) if self._routes.hold_keys else "stranger"
        return _Admitted(tenant, caller, headers, query)

    async def _exchange(self, inbound: Inbound, path: str, connection: HttpConnection) -> None:
        if path in COUNT_PATHS:
            await count(self._app.exchange, inbound, path, connection)
        else:
            job = await self._app.exchange.handle(inbound, connection)
            if job.state == "complete" and job.model.name != ECHO:
                await self._key_routes.note(inbound.tenant, job.route)

    async def _pass_through(
        self, connection: HttpConnection, path: str, admitted: _Admitted, spoken: Dialect
    ) -> None:
        """Relay a call that holds no conversation. An upload is streamed, whatever its size."""
        if ".." in re.split(r"[/\\;]", unquote(unquote(path))):
            raise BadRequest("The path may not leave the upstream's base URL.")
        body, model = await self._body_and_model(connection)
        if not model and spoken is MESSAGES:
            route = self._routes.for_anthropic()
        else:
            model = model or unquote(path.partition("models/")[2])
            route = self._routes.for_model(model)
            if not model and admitted.caller != "operator" and credential_of(admitted.headers):
                route = await self._key_routes.route_of(admitted.tenant)
        if spoken is MESSAGES:
            self._routes.check_serves_anthropic(route)
        if route.options.provider:
            raise NotFound(f"This model is served at /v1/{CHAT.path} only.")
        headers, query = route.signed(admitted.headers, admitted.query, admitted.caller)
        length = headers.get("content-length")
        response = await self._app.transport.send(
            route,
            path,
            headers,
            body,
            method=connection.method,
            query=query,
            own_headers={"content-length": length} if length else None,
        )
        if route.key or admitted.caller == "operator":
            response = await without_secret(response, credential_of(headers))
        try:
            await pass_on(response, connection)
        finally:
            _log.info("passed on", method=connection.method, path=path, status=response.status)

    async def _body_and_model(
        self, connection: HttpConnection
    ) -> tuple[bytes | AsyncIterable[bytes] | None, str]:
        """The body is read only if the model that it names may decide the route."""
        if not connection.has_body:
            return None, ""
        if not self._routes.configured or "json" not in connection.headers.get("content-type", ""):
            return connection.chunks(), ""
        body = await connection.body(self._body_limit)
        decode = partial(msgspec.json.decode, type=_Named)
        named = await offload(len(body) // 100, partial(wire.load, body, decode))
        return body, named.model if named else ""


async def _report(connection: HttpConnection, error: ProxyError, dialect: Dialect) -> None:
    """Once a response has begun, leaving it unfinished is the only way to tell the client."""
    if "x-context-id" not in error.headers:
        _log.info("refused", status=error.status, code=error.code)
    if not connection.started:
        await connection.respond(error.status, dialect.write_error(error), [*error.headers.items()])
