"""Where a caller's key belongs, for calls that name no model, such as fetching a file."""

import asyncio

from proxy.core.errors import BadRequest
from proxy.core.memo import Memo
from proxy.core.protocols import KeyValueStore
from proxy.core.scope import Scope
from proxy.upstream.routes import Route, Routes


class KeyRoutes:
    """Remembers which upstream last accepted each tenant's key."""

    def __init__(self, routes: Routes, store: KeyValueStore) -> None:
        self._default, self._store = routes.default, store
        # A call from Anthropic's SDK is known by its headers, so that route raises no doubt.
        self._others = {
            route.address: route
            for route in routes.configured.values()
            if route.options.caller_key and not route.is_home
            if route is not routes.for_vendor("anthropic")
        }
        self._noted: Memo[str, str] = Memo(20_000)

    async def note(self, tenant: str, route: Route) -> None:
        """Note that this upstream has just answered the tenant."""
        is_callers = route.address in self._others or (route.is_home and not route.key)
        took_key = is_callers and route.kind == "http"
        if self._others and took_key and self._noted.get(tenant) != route.address:
            self._noted.put(tenant, route.address)
            await asyncio.to_thread(self._store.put, _key(tenant), route.address.encode())

    async def route_of(self, tenant: str) -> Route:
        if not self._others:
            return self._default
        if address := await asyncio.to_thread(self._store.get, _key(tenant)):
            return self._others.get(address.decode(), self._default)
        raise BadRequest(
            "This call names no model, and your key could be meant for several upstreams. "
            "Make a chat request with it first, so that the proxy knows which."
        )


def _key(tenant: str) -> str:
    return Scope(tenant).key("home")
