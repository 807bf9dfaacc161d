"""Reading the database for a request, which must not wait for one that is locked or frozen."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from proxy.core.errors import StoreUnavailable

DEADLINE = 5.0
"""Seconds that a request waits for the database."""

# A frozen database keeps every thread that it is given, so it gets none that others need.
_threads = ThreadPoolExecutor(8, "database")


async def in_time[*Given, T](read: Callable[[*Given], T], *given: *Given) -> T:
    """Run a blocking call to the database, or raise `StoreUnavailable` at the deadline."""
    try:
        async with asyncio.timeout(DEADLINE):
            return await asyncio.get_running_loop().run_in_executor(_threads, read, *given)
    except TimeoutError:
        raise too_slow() from None


def too_slow() -> StoreUnavailable:
    return StoreUnavailable(f"The database is locked, or gave no answer in {DEADLINE:g} seconds.")
