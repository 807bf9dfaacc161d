"""The one way to an upstream, whether it is reached by HTTP, through LiteLLM or is built in."""

from collections.abc import AsyncIterable, Mapping
from typing import Protocol

import msgspec

from proxy.core.body import Body
from proxy.core.protocols import Dialect
from proxy.upstream.response import Response
from proxy.upstream.routes import Route, RouteKind


class CallObserver(Protocol):
    """Hears what a transport makes of a call."""

    def warn(self, warning: str) -> None: ...

    async def translated(self, body: Body) -> None:
        """These bytes, in the provider's own format, are about to go out."""


class Call(msgspec.Struct, frozen=True):
    """One request to an upstream."""

    route: Route
    path: str
    """Below the route's base URL."""
    headers: Mapping[str, str]
    """The caller's, with the key that is meant for this upstream. Only some of them travel."""
    body: bytes | AsyncIterable[bytes] | None = None
    method: str = "POST"
    query: str = ""
    own_headers: Mapping[str, str] = {}
    dialect: Dialect | None = None
    """Set when the call asks a model for an answer."""
    observer: CallObserver | None = None


class Transport(Protocol):
    """Makes calls. A path that it does not serve gets a 404, as from any server."""

    def check(self, route: Route, dialect: Dialect) -> None:
        """Refuse what this upstream cannot or may not be asked, before any work is done."""

    async def send(self, call: Call) -> Response: ...


class Transports:
    """The transport that hands each call to the one for its route."""

    def __init__(self, by_kind: Mapping[RouteKind, Transport]) -> None:
        self._by_kind = by_kind

    def check(self, route: Route, dialect: Dialect) -> None:
        self._by_kind[route.kind].check(route, dialect)

    async def send(self, call: Call) -> Response:
        return await self._by_kind[call.route.kind].send(call)
