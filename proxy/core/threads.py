"""Worker threads, which keep large jobs off the event loop."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

SMALL = 16_000
"""Work on this many bytes of text takes a few milliseconds, and stays on the event loop."""

BRIEF = 0.008
"""In seconds. Work that is expected to take less is tried on the event loop."""
# Work that runs a little over is nearly done, and would cost more if it started again.
_LONGEST_TRY = 2.5 * BRIEF

# Giant requests have threads of their own, so that they never hold up the ordinary long ones.
GIANT = 2_000_000
_ordinary = ThreadPoolExecutor(4, "work")
_giant = ThreadPoolExecutor(4, "work-giant")

_IDLE_PAUSE, _WHEN_WANTED, _WHEN_ALONE = 0.0002, 0.0002, 0.002
"""In seconds: the most that a pause takes if no other thread runs, and the times between pauses."""


class Work[T](NamedTuple):
    """Something to do, whose cost is that of tokenizing `size` bytes of text."""

    size: int
    run: Callable[[], T]


class Abandoned(Exception):
    """Nobody waits for the work of this thread any more."""


class _TooSlow(BaseException):
    """Work on the event loop has to start again on a thread. No handler of errors may catch it."""


class _Current(threading.local):
    """What the current thread is working for."""

    waiter: asyncio.Future[object] | None = None
    next_pause = 0.0
    deadline: float | None = None
    """Set while work is being tried on the event loop."""


_current = _Current()


async def offload[T](size: int, run: Callable[[], T]) -> T:
    """Do some work: at once if it is small, and otherwise on a thread."""
    if size <= SMALL:
        return run()
    loop = asyncio.get_running_loop()
    waiter = loop.create_future()
    pool = _giant if size > GIANT else _ordinary
    pool.submit(_work_for, waiter, run)
    result: T = await waiter
    return result


async def offload_if_slow[T](size: int, run: Callable[[], T]) -> T:
    """Try work at once, which saves two changes of thread. It must be safe to run twice."""
    _current.deadline = time.perf_counter() + _LONGEST_TRY
    try:
        with contextlib.suppress(_TooSlow):
            return run()
    finally:
        _current.deadline = None
    return await offload(max(size, SMALL + 1), run)


def checkpoint() -> None:
    """Long work calls this now and then. It ends here if its request has gone, or its time."""
    waiter, deadline = _current.waiter, _current.deadline
    if waiter is not None and waiter.cancelled():
        raise Abandoned
    if waiter is not None and time.perf_counter() > _current.next_pause:
        _give_way()
    if deadline is not None and time.perf_counter() > deadline:
        raise _TooSlow


def before_blocking() -> None:
    """Work that is being tried on the event loop starts again on a thread."""
    if _current.deadline is not None:
        raise _TooSlow
    checkpoint()


def _give_way() -> None:
    """Let other threads run. The event loop would otherwise wait in line after each system call."""
    started = time.perf_counter()
    time.sleep(0)
    ended = time.perf_counter()
    _current.next_pause = ended + (_WHEN_WANTED if ended - started > _IDLE_PAUSE else _WHEN_ALONE)


def _work_for(waiter: asyncio.Future[object], run: Callable[[], object]) -> None:
    _current.waiter = waiter
    try:
        checkpoint()
        result, error = run(), None
    except BaseException as raised:
        result, error = None, raised
    finally:
        _current.waiter = None
    if not waiter.cancelled():
        waiter.get_loop().call_soon_threadsafe(_deliver, waiter, result, error)


def _deliver(waiter: asyncio.Future[object], result: object, error: BaseException | None) -> None:
    if waiter.cancelled():
        return
    if error is None:
        waiter.set_result(result)
    else:
        waiter.set_exception(error)
