"""Web pages as clients. The upstream says which origins may call, and the proxy adds none."""

import asyncio
import contextlib
import time
from collections.abc import Mapping

from proxy.core.errors import ProxyError
from proxy.core.memo import Memo
from proxy.server.connection import Headers
from proxy.upstream.routes import Route
from proxy.upstream.transport import Call, Transport

_ALLOW_ORIGIN = "access-control-allow-origin"
_GRANT = (_ALLOW_ORIGIN, "access-control-allow-credentials")
_ASKED = "access-control-request-headers"
_OURS = "x-context-"
# In seconds.
_REMEMBERED_FOR = 300
_PATIENCE = 3


def is_preflight(method: str, headers: Mapping[str, str]) -> bool:
    return (
        method == "OPTIONS" and "origin" in headers and "access-control-request-method" in headers
    )


def preflight_for_upstream(headers: Mapping[str, str]) -> dict[str, str]:
    """A preflight's question, less the proxy's own headers, which the upstream never gets."""
    asked = {name: headers[name] for name in ("origin", "access-control-request-method")}
    if others := [name for name in _asked(headers) if not name.startswith(_OURS)]:
        asked[_ASKED] = ",".join(others)
    return asked


class Origins:
    """Gives the proxy's own responses, such as cache hits and errors, the upstream's permission."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._grants: Memo[tuple[str, str], tuple[float, Headers]] = Memo(2000)

    async def amended(
        self, route: Route, path: str, request: Mapping[str, str], response: Headers
    ) -> Headers:
        """A response's headers, for a request from a page."""
        names = [name for name, _ in response]
        is_preflight = "access-control-request-method" in request
        if _ALLOW_ORIGIN not in names:
            grant = () if is_preflight else await self._grant(route, path, request["origin"])
            if not grant:
                return response
            response = [*response, *grant, ("vary", "Origin")]
        # Browsers join repeated headers, so the upstream's own lists stay as they are.
        listing = "allow" if is_preflight else "expose"
        ours = [name for name in (_asked(request) if is_preflight else names) if _is_ours(name)]
        return (
            [*response, (f"access-control-{listing}-headers", ", ".join(ours))]
            if ours
            else response
        )

    async def _grant(self, route: Route, path: str, origin: str) -> Headers:
        """What the upstream answers a preflight from this origin."""
        key = (route.address, origin[:300])
        until, grant = self._grants.get(key) or (0.0, ())
        if until > time.monotonic():
            return grant
        headers = {"origin": origin, "access-control-request-method": "POST"}
        call = Call(
            route, path, headers, method="OPTIONS", own_headers={"x-context-purpose": "cors"}
        )
        # If the upstream is away, its last word stands, so that a page can read that error.
        with contextlib.suppress(ProxyError, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                response = await self._transport.send(call)
            response.close()
            granted = {name: value for name, value in response.headers if name in _GRANT}
            is_allowed = response.status < 300 and granted.get(_ALLOW_ORIGIN) in ("*", origin)
            grant = list(granted.items()) if is_allowed else []
            self._grants.put(key, (time.monotonic() + _REMEMBERED_FOR, grant))
        return grant


def _asked(headers: Mapping[str, str]) -> list[str]:
    return [name.strip().lower() for name in headers.get(_ASKED, "").split(",") if name.strip()]


def _is_ours(name: str) -> bool:
    return name.isascii() and (name.startswith(_OURS) or name == "retry-after")
