"""Work that goes on after its request has been answered."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from functools import partial

import structlog

from proxy.core.ordered_tasks import OrderedTasks

_log = structlog.get_logger()
_MOST_WAITING = 256
_PATIENCE = 120
_LAST_CHANCE = 5


class Background:
    """Runs a bounded number of jobs. One owner's run one after another."""

    def __init__(self) -> None:
        self._tasks = OrderedTasks()

    def add(self, owner: Hashable, job: Callable[[], Awaitable[None]]) -> bool:
        """Start a job, unless too many wait."""
        if len(self._tasks) >= _MOST_WAITING:
            return False
        self._tasks.start(owner, partial(_run, job))
        return True

    async def close(self) -> None:
        await self._tasks.close(_LAST_CHANCE)


async def _run(job: Callable[[], Awaitable[None]], after: asyncio.Task[None] | None) -> None:
    if after:
        await asyncio.wait([after])
    try:
        async with asyncio.timeout(_PATIENCE):
            await job()
    except Exception:
        _log.exception("background work failed")
