"""Relaying a call that holds no conversation, such as an upload or a listing."""

import re
from collections.abc import AsyncIterable
from functools import partial
from urllib.parse import unquote

import msgspec
import structlog

from proxy.core.errors import BadRequest
from proxy.core.model import ECHO
from proxy.core.threads import offload
from proxy.dialects import wire
from proxy.dialects.registry import dialect_of_client
from proxy.exchange.relay import pass_on
from proxy.server.access import Admitted
from proxy.server.bodies import HeldBody
from proxy.server.connection import HttpConnection
from proxy.server.key_routes import KeyRoutes
from proxy.server.origins import preflight_for_upstream
from proxy.stores.tenants import NO_KEY
from proxy.upstream.headers import key_in
from proxy.upstream.response import without_secret
from proxy.upstream.routes import Route, Routes
from proxy.upstream.transport import Call, Transport

_log = structlog.get_logger()


class _Named(msgspec.Struct):
    model: str = ""


async def model_in(body: bytes) -> str:
    """The model that a JSON body names, if any."""
    decode = partial(msgspec.json.decode, type=_Named)
    named = await offload(len(body) // 100, partial(wire.load, body, decode))
    return named.model if named else ""


class PassThrough:
    """Finds the upstream for such a call. An upload is streamed, whatever its size."""

    def __init__(self, routes: Routes, key_routes: KeyRoutes, transport: Transport) -> None:
        self._routes, self._key_routes, self._transport = routes, key_routes, transport

    async def preflight(self, connection: HttpConnection, path: str) -> None:
        """Pass on a browser's question, which comes with no key and is given none."""
        headers = preflight_for_upstream(connection.headers)
        route = self.usual_route(connection)
        call = Call(route, _checked(path), headers, method="OPTIONS", query=connection.query)
        await pass_on(await self._transport.send(call), connection)

    async def relay(
        self, connection: HttpConnection, held: HeldBody, path: str, admitted: Admitted
    ) -> None:
        _checked(path)
        body: bytes | AsyncIterable[bytes] | None = None
        model, own = "", {}
        # The body is read only if the model that it names may decide the route.
        if self._routes.configured and "json" in connection.headers.get("content-type", ""):
            body = await held.read()
            model = await model_in(body)
        elif connection.has_body:
            body, described = connection.chunks(), ("content-length", "content-encoding")
            own = {name: value for name, value in connection.headers.items() if name in described}
        route = await self._route(connection, path, model, admitted)
        dialect = dialect_of_client(connection.headers)
        if route.kind == "http":
            self._transport.check(route, dialect)
        headers, query = route.signed(admitted.headers, admitted.query, admitted.caller)
        call = Call(route, path, headers, body or None, connection.method, query, own)
        response = await self._transport.send(call)
        if route.key or admitted.caller == "operator":
            response = await without_secret(response, key_in(headers))
        try:
            await pass_on(response, connection)
        finally:
            _log.info("passed on", method=connection.method, path=path, status=response.status)

    def usual_route(self, connection: HttpConnection) -> Route:
        """The upstream of a client whose call names no model."""
        asked = connection.headers.get("access-control-request-headers", "").lower()
        names = [*connection.headers, *map(str.strip, asked.split(","))]
        return self._routes.for_vendor(dialect_of_client(names).vendor)

    async def _route(
        self, connection: HttpConnection, path: str, model: str, admitted: Admitted
    ) -> Route:
        vendor = dialect_of_client(connection.headers).vendor
        if not model and vendor == "anthropic":
            return self._routes.for_vendor(vendor)
        has_key = key_in(admitted.headers) not in ("", NO_KEY)
        if path == "models" and self._routes.lists_only_echo(has_key):
            model = ECHO
        model = model or unquote(path.partition("models/")[2])
        if not model and admitted.caller != "operator" and key_in(admitted.headers):
            return await self._key_routes.route_of(admitted.tenant)
        return self._routes.for_model(model)


def _checked(path: str) -> str:
    if ".." in re.split(r"[/\\;]", unquote(unquote(path))):
        raise BadRequest("The path may not leave the upstream's base URL.")
    return path
