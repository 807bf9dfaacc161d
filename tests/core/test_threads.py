"""Large work leaves the event loop, waits behind no other, and ends when its request does."""

import asyncio
import contextlib
import threading
import time

import pytest

from proxy.core import threads
from proxy.core.threads import Abandoned, before_blocking, offload, offload_if_slow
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


async def test_quick_work_changes_no_thread():
    assert await offload_if_slow(GIANT, threading.current_thread) is threading.current_thread()


async def test_work_that_proves_slow_starts_again_on_a_thread():
    loop_thread = threading.current_thread()

    def endless_on_the_loop():
        while threading.current_thread() is loop_thread:
            with contextlib.suppress(Exception):
                O200K.count("more")
        return "done"

    assert await offload_if_slow(0, endless_on_the_loop) == "done"
    assert O200K.count("more") == 1, "the deadline must not outlast the try"


async def test_work_never_blocks_on_the_event_loop():
    def blocking():
        before_blocking()
        return threading.current_thread()

    assert await offload_if_slow(0, blocking) is not threading.current_thread()


async def test_counting_gives_way_on_a_thread_but_never_holds_up_the_event_loop(monkeypatch):
    pauses = []
    monkeypatch.setattr(threads, "_give_way", lambda: pauses.append(threading.get_ident()))
    monkeypatch.setattr(time, "perf_counter", lambda: 1e12)
    await threads.offload(threads.SMALL, lambda: O200K.count("Hello"))
    assert not pauses
    await threads.offload(threads.SMALL + 1, lambda: O200K.count("Hello"))
    assert pauses and threading.get_ident() not in pauses
