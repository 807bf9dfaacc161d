"""Single flight: of all who need the same work done, across workers and machines, one does it."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence

from proxy.core.protocols import KeyValueStore

# In seconds. A claim lasts only while its holder renews it, so a killed worker's is soon free.
_CLAIM_LIFETIME = 6.0
_POLL = 0.05
_LONGEST_WAIT = 300.0


class SingleFlight:
    """Within a worker, the others wait on an event. Between workers, on a claim in the store."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self._endings: dict[str, asyncio.Event] = {}

    @contextlib.asynccontextmanager
    async def turn(self, key: str) -> AsyncIterator[None]:
        """Enter at once, or when the one who is inside has left. Then look for their result.

        Those that waited enter together, so work that fails does not make a queue of them.
        """
        if ending := self._endings.get(key):
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(ending.wait(), _LONGEST_WAIT)
            yield
            return
        self._endings[key] = asyncio.Event()
        try:
            if await asyncio.to_thread(self._store.add, key, b"1", _CLAIM_LIFETIME):
                async with self._holding(key):
                    yield
            else:
                await self.wait_for([key])
                yield
        finally:
            self._endings.pop(key).set()

    async def wait_for(self, keys: Sequence[str]) -> None:
        """Return once nobody holds any of these keys."""
        deadline = time.monotonic() + _LONGEST_WAIT
        # The holder may be another process, which has no way to wake this one.
        while any(await asyncio.to_thread(self._store.get_many, keys)):
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(_POLL)

    @contextlib.asynccontextmanager
    async def _holding(self, key: str) -> AsyncIterator[None]:
        renewal = asyncio.create_task(self._renew(key))
        try:
            yield
        finally:
            renewal.cancel()
            # Not awaited, as it must happen even when the request is being cancelled.
            asyncio.get_running_loop().run_in_executor(None, self._store.delete, key)

    async def _renew(self, key: str) -> None:
        while True:
            await asyncio.sleep(_CLAIM_LIFETIME / 3)
            await asyncio.to_thread(self._store.put, key, b"1", _CLAIM_LIFETIME)
