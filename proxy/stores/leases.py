"""A claim on a key that lasts while its holder lives, so that a killed worker's is soon free."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from proxy.core.protocols import KeyValueStore

_LIFETIME = 6.0


@dataclass(frozen=True, slots=True)
class Lease:
    """Its holder gives it up by deleting the key."""

    store: KeyValueStore
    key: str

    async def take(self) -> bool:
        return await asyncio.to_thread(self.store.add, self.key, b"1", _LIFETIME)

    @contextlib.contextmanager
    def renewed(self) -> Iterator[None]:
        renewal = asyncio.create_task(self._renew())
        try:
            yield
        finally:
            renewal.cancel()

    async def _renew(self) -> None:
        while True:
            await asyncio.sleep(_LIFETIME / 3)
            await asyncio.to_thread(self.store.put, self.key, b"1", _LIFETIME)
