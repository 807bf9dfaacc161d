"""Lets identical requests that arrive together wait for one upstream call."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from proxy.core.protocols import KeyValueStore
from proxy.stores.leases import Lease

_POLL = 0.05
_LONGEST_WAIT = 300.0


class Flights:
    """Within a worker, requests wait on an event. Between workers, on a lease in the store."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self._landings: dict[str, asyncio.Event] = {}

    @contextlib.asynccontextmanager
    async def turn(self, key: str) -> AsyncIterator[None]:
        """Enter at once, or when the identical request that is under way has ended.

        Those that waited enter together, so a request that fails does not make a queue of them.
        """
        if landing := self._landings.get(key):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(landing.wait(), _LONGEST_WAIT)
            yield
            return
        self._landings[key] = asyncio.Event()
        try:
            async with self._lease(key):
                yield
        finally:
            self._landings.pop(key).set()

    @contextlib.asynccontextmanager
    async def _lease(self, key: str) -> AsyncIterator[None]:
        lease = Lease(self._store, key)
        if not await lease.take():
            await self._expiry(key)
            yield
            return
        try:
            with lease.renewed():
                yield
        finally:
            # Not awaited, as it must happen even when the request is being cancelled.
            asyncio.get_running_loop().run_in_executor(None, self._store.delete, key)

    async def _expiry(self, key: str) -> None:
        for _ in range(int(_LONGEST_WAIT / _POLL)):
            if not await asyncio.to_thread(self._store.get, key):
                return
            await asyncio.sleep(_POLL)
