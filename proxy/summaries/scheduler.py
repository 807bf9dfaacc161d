"""Runs each piece of summarising once, across requests, workers and machines."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

import msgspec
import structlog

from proxy.core.protocols import KeyValueStore, RequestContext
from proxy.stores.single_flight import SingleFlight
from proxy.summaries.summariser import SummaryFailed

_log = structlog.get_logger()
SUMMARIES = "summaries"
_LIFETIME = 30 * 86_400
# By then no provider's cache is left to protect, and the real summary may take over.
_STAND_IN_LIFETIME = 3600
_MOST_RUNNING = 64
_FIRST_PAUSE, _LONGEST_PAUSE = 15, 600


class _Outcome(Protocol):
    @property
    def problem(self) -> str: ...


@dataclass(frozen=True, slots=True)
class SummaryTask:
    """One summary to be written."""

    key: str
    """`write` stores its result here."""
    write: Callable[[], Awaitable[None]]
    model_key: str
    subject_key: str
    """What is backed off after a failure: the model if it is down, or else just this subject."""


class SummaryScheduler:
    """Starts summaries in the background, stores them, and rests after a failure."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self._flights = SingleFlight(store)
        self._running: dict[str, asyncio.Task[str]] = {}

    async def get(self, key: str) -> bytes | None:
        return await asyncio.to_thread(self._store.get, key)

    async def get_many(self, keys: list[str]) -> list[bytes | None]:
        return await asyncio.to_thread(self._store.get_many, keys)

    async def keep(self, key: str, value: bytes, lifetime: float = _LIFETIME) -> bytes:
        """Write once. Gives what stands under the key, which may be another worker's."""
        added = await asyncio.to_thread(self._store.add, key, value, lifetime)
        return value if added else await self.get(key) or value

    async def shown[T: _Outcome](
        self, key: str, kind: type[T], outcome: Callable[[], Awaitable[T]], context: RequestContext
    ) -> T:
        """What every request shows until the next cut.

        The first to arrive settles it, so that a late summary cannot move the prefix.
        """
        if not (settled := await self.get(f"{key}/shown")):
            result = await outcome()
            if context.offline:
                return result
            lifetime = _STAND_IN_LIFETIME if result.problem else _LIFETIME
            settled = await self.keep(f"{key}/shown", msgspec.msgpack.encode(result), lifetime)
        return msgspec.msgpack.decode(settled, type=kind)

    def start(self, task: SummaryTask) -> asyncio.Task[str] | None:
        """The work goes on when the request that asked for it is gone."""
        if task.key not in self._running and len(self._running) < _MOST_RUNNING:
            running = self._running[task.key] = asyncio.create_task(self._run(task))
            running.add_done_callback(lambda _: self._running.pop(task.key))
        return self._running.get(task.key)

    async def finish(self, task: SummaryTask, wait: float, context: RequestContext) -> str:
        """Give what went wrong, or nothing once the result is stored."""
        if context.offline:
            return "no summary is written for a prompt that is not sent"
        running = self.start(task)
        if running is None:
            return "too many summaries are being written"
        done, _ = await asyncio.wait([running], timeout=wait)
        return running.result() if done else f"the summary was not ready within {wait:g} seconds"

    async def wait_for(self, keys: list[str]) -> None:
        """Return once no worker is writing any of these, so that their results can be built on."""
        await self._flights.wait_for([f"{key}/lock" for key in keys])

    async def close(self) -> None:
        tasks = list(self._running.values())
        for running in tasks:
            running.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, task: SummaryTask) -> str:
        if await self.get(task.key):
            return ""
        try:
            async with self._flights.turn(f"{task.key}/lock"):
                keys = [task.key, f"{task.model_key}/paused", f"{task.subject_key}/paused"]
                written, *pauses = await self.get_many(keys)
                if written or any(pauses):
                    return "" if written else "the summariser is resting after a failure"
                try:
                    await task.write()
                except SummaryFailed as failure:
                    backed_off = task.model_key if failure.model_is_down else task.subject_key
                    await asyncio.to_thread(self._back_off, backed_off)
                    return str(failure)
        except Exception:
            _log.exception("could not write a summary")
            return "the summariser failed"
        return ""

    def _back_off(self, key: str) -> None:
        last = self._store.get(f"{key}/last-pause")
        pause = min(2 * int(last), _LONGEST_PAUSE) if last and last.isdigit() else _FIRST_PAUSE
        self._store.put(f"{key}/paused", b"1", pause)
        self._store.put(f"{key}/last-pause", b"%d" % pause, 4 * pause)
