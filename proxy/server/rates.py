"""Requests a minute for each client key, counted across all workers and machines."""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from proxy.core.errors import ProxyError
from proxy.stores.disposable import DisposableStore

_LOTS = 100
"""A worker claims a hundredth of a limit at a time, so a busy key rarely waits for the store."""


class TooManyRequests(ProxyError):
    status = 429
    code = "rate_limit_exceeded"


@dataclass(slots=True)
class _Window:
    """One worker's view of a key's current minute, which starts with its first request."""

    end: float = 0.0
    claimed: int = 0
    """By all workers, as far as this one knows."""
    left: int = 0
    """Claimed by this worker, and not yet spent."""
    claiming: asyncio.Lock = field(default_factory=asyncio.Lock)


class Rates:
    def __init__(self, store: DisposableStore[Any], period: float = 60) -> None:
        self._store, self._period = store, period
        self._windows: defaultdict[str, _Window] = defaultdict(_Window)

    async def spend(self, key_id: str, limit: int) -> None:
        window = self._windows[key_id]
        if not window.left or window.end <= time.monotonic():
            async with window.claiming:
                await self._claim(window, key_id, limit)
        if not window.left:
            wait = max(math.ceil(window.end - time.monotonic()), 1)
            refusal = TooManyRequests(
                f"This key is over its limit of {limit:,} requests a minute. Retry in {wait} s."
            )
            refusal.headers["retry-after"] = str(wait)
            raise refusal
        window.left -= 1

    async def _claim(self, window: _Window, key_id: str, limit: int) -> None:
        if window.end <= (now := time.monotonic()):
            window.end, window.claimed, window.left = now + self._period, 0, 0
        if window.left or window.claimed >= limit:
            return
        lot = math.ceil(limit / _LOTS)
        counted = await asyncio.to_thread(self._store.count, f"rate/{key_id}", lot, self._period)
        if counted:
            window.claimed, window.end = counted[0], time.monotonic() + counted[1]
        else:
            # Without the store, each worker keeps to the limit by itself.
            window.claimed += lot
        window.left = max(min(lot, limit - (window.claimed - lot)), 0)
