"""Writes that must not be lost, such as a fact or a session's turn, made as soon as they can be."""

import asyncio
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from proxy.core.errors import StoreUnavailable
from proxy.core.ordered_tasks import OrderedTasks
from proxy.stores.database import Rejected
from proxy.stores.deadline import DEADLINE, too_slow

_PAUSE = 0.25
_LONGEST_OUTAGE = 3600
_MOST_WAITING = 10_000


class Backlog:
    """Tries each write until the database takes it. One owner's writes keep their order."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "backlog")
        self._tasks = OrderedTasks()

    def add(self, owner: Hashable, write: Callable[[], object]) -> asyncio.Task[None]:
        """Start a write. The task fails, or is cancelled, if it is given up."""
        return self._tasks.start(owner, partial(self._write, write))

    async def caught_up(self, owner: Hashable) -> None:
        """Wait for an owner's writes, so that a read sees them."""
        if task := self._tasks.newest(owner):
            done, _ = await asyncio.wait([task], timeout=DEADLINE)
            if not done:
                raise too_slow()

    async def close(self) -> None:
        """Give the writes that wait a last chance."""
        await self._tasks.close(DEADLINE)
        self._thread.shutdown(wait=False)

    async def _write(self, write: Callable[[], object], after: asyncio.Task[None] | None) -> None:
        give_up_at = time.monotonic() + _LONGEST_OUTAGE
        if len(self._tasks) > _MOST_WAITING:
            raise StoreUnavailable("Too many writes wait for the database.")
        if after:
            await asyncio.wait([after])
        while True:
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, write)
                return
            except StoreUnavailable as error:
                if isinstance(error, Rejected) or time.monotonic() > give_up_at:
                    raise
            await asyncio.sleep(_PAUSE)
