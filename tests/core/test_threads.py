"""Large work leaves the event loop, waits behind no other, and ends when its request does."""

import asyncio
import threading

import pytest

from proxy.core.threads import Abandoned, offload
from proxy.text.tokens import O200K

GIANT = 10**8


async def test_work_stops_when_nobody_waits():
    started, ended = threading.Event(), asyncio.get_running_loop().create_future()

    def endless():
        started.set()
        try:
            while True:
                O200K.count("more")
        except Abandoned:
            ended.get_loop().call_soon_threadsafe(ended.set_result, True)

    waiting = asyncio.create_task(offload(GIANT, endless))
    await asyncio.to_thread(started.wait)
    waiting.cancel()
    assert await asyncio.wait_for(ended, 30)


async def test_one_giant_job_holds_up_no_other():
    release = threading.Event()
    held = asyncio.create_task(offload(GIANT, release.wait))
    await asyncio.sleep(0)
    await asyncio.wait_for(offload(GIANT, release.set), 30)
    assert await held


async def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        await offload(GIANT, lambda: 1 / 0)
