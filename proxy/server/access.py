"""Who is calling."""

import asyncio
import time
from collections.abc import Mapping
from typing import NamedTuple

from proxy.app.storage import SERVER_STORE, Storage
from proxy.core.errors import ProxyError
from proxy.core.scope import CLIENT_KEY_PREFIX, tenant_of
from proxy.server.rates import Rates
from proxy.stores.client_keys import ClientKey, hash_of
from proxy.stores.deadline import in_time
from proxy.stores.tenants import NO_KEY, tenant_of_key
from proxy.upstream.headers import keys_in
from proxy.upstream.routes import Caller


class UnknownKey(ProxyError):
    status = 401
    code = "invalid_api_key"


class Admitted(NamedTuple):
    """A caller who was let in, and the headers and query that their request goes on with."""

    tenant: str
    caller: Caller
    headers: Mapping[str, str]
    query: str


class Access:
    """Until a client key is added, anyone may call, and each credential is a tenant of its own."""

    def __init__(self, storage: Storage) -> None:
        self._secret = storage.secret
        self._tenant_of_none = tenant_of_key(storage.database, storage.secret, NO_KEY)
        self._stored = storage.client_keys
        self._keys = self._stored.all()
        self._read_at = 0.0
        self._reading = asyncio.Lock()
        self._rates = Rates(storage.disposable(SERVER_STORE))

    @property
    def requires_keys(self) -> bool:
        """If so, every caller that `admit` lets through is known."""
        return bool(self._keys)

    async def admit(self, headers: Mapping[str, str], query: str) -> str:
        """The caller's tenant."""
        given = keys_in(headers, query)
        credential = next(
            (key for key in given if key.startswith(CLIENT_KEY_PREFIX)), "".join(given[:1])
        )
        if not self._keys and not credential.startswith(CLIENT_KEY_PREFIX):
            if given == [NO_KEY]:
                return self._tenant_of_none
            return tenant_of("\n".join(given), self._secret)
        key = await self._find(credential)
        if key.rate:
            await self._rates.spend(key.id, key.rate)
        return key.tenant

    async def refresh(self) -> None:
        """Read the keys again. Callers that ask together share one reading."""
        asked = time.monotonic()
        async with self._reading:
            if self._read_at < asked:
                self._read_at = time.monotonic()
                self._keys = await in_time(self._stored.all)

    async def _find(self, credential: str) -> ClientKey:
        hashed = hash_of(credential)
        if hashed not in self._keys and credential.startswith(CLIENT_KEY_PREFIX):
            # It may have been added a moment ago.
            await self.refresh()
        key = self._keys.get(hashed)
        if key and not key.revoked:
            return key
        refusal = UnknownKey(
            "This key has been revoked."
            if key
            else "This proxy takes only its own client keys, and this is not one of them."
            if credential
            else "This proxy needs a client key, sent as the API key."
        )
        refusal.headers["www-authenticate"] = "Bearer"
        raise refusal
