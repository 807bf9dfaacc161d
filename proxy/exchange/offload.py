"""Keeps large jobs off the event loop, without taxing small ones with a change of thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# Even at first sight, this much text takes only a few milliseconds.
_SMALL = 16_000
# A few giant requests must not take every thread from the ordinary long ones.
_GIANT = 2_000_000
_ordinary = ThreadPoolExecutor(4, "plan")
_giant = ThreadPoolExecutor(1, "plan-giant")


async def offload(size: int, work: Callable[[], T]) -> T:
    """Run `work`, whose cost follows `size` bytes of text."""
    if size <= _SMALL:
        return work()
    pool = _giant if size > _GIANT else _ordinary
    return await asyncio.get_running_loop().run_in_executor(pool, work)
