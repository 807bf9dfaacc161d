"""Keeps large jobs off the event loop, without taxing small ones with a change of thread."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from proxy.core.effort import SMALL, TooMuchWork, if_quick

T = TypeVar("T")

# A few giant requests must not take every thread from the ordinary long ones.
_GIANT = 2_000_000
_ordinary = ThreadPoolExecutor(4, "plan")
_giant = ThreadPoolExecutor(1, "plan-giant")


async def offload(size: int, work: Callable[[], T]) -> T:
    """Run `work`, whose cost follows `size` bytes of text."""
    if size <= SMALL:
        return work()
    pool = _giant if size > _GIANT else _ordinary
    return await asyncio.get_running_loop().run_in_executor(pool, work)


async def offload_if_unseen(size: int, work: Callable[[], T]) -> T:
    """The same, for work that is a hundred times quicker on known text and announces the rest."""
    if size <= 100 * SMALL:
        with contextlib.suppress(TooMuchWork):
            return if_quick(work)
    return await offload(size + SMALL, work)
