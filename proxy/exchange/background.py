"""Work that goes on after its request has been answered."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable

import structlog

_log = structlog.get_logger()
_MOST_WAITING = 256
_PATIENCE = 120
_LAST_CHANCE = 5


class Background:
    """Runs a bounded number of jobs. One owner's run one after another."""

    def __init__(self) -> None:
        self._waiting: set[asyncio.Task[None]] = set()
        self._newest: dict[Hashable, asyncio.Task[None]] = {}

    def add(self, owner: Hashable, job: Callable[[], Awaitable[None]]) -> bool:
        """Start a job, unless too many wait."""
        if len(self._waiting) >= _MOST_WAITING:
            return False
        task = asyncio.create_task(_run(job, after=self._newest.get(owner)))
        self._waiting.add(task)
        self._newest[owner] = task

        def forget(_: object) -> None:
            self._waiting.remove(task)
            if self._newest.get(owner) is task:
                del self._newest[owner]

        task.add_done_callback(forget)
        return True

    async def close(self) -> None:
        if self._waiting:
            _, left = await asyncio.wait(self._waiting, timeout=_LAST_CHANCE)
            for task in left:
                task.cancel()
            await asyncio.gather(*left, return_exceptions=True)


async def _run(job: Callable[[], Awaitable[None]], after: asyncio.Task[None] | None) -> None:
    if after:
        await asyncio.wait([after])
    try:
        async with asyncio.timeout(_PATIENCE):
            await job()
    except Exception:
        _log.exception("background work failed")
