"""Worker threads, which keep large jobs off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")

SMALL = 16_000
"""Work on this many bytes of text takes a few milliseconds, and stays on the event loop."""

# Giant requests have threads of their own, so that they never hold up the ordinary long ones.
GIANT = 2_000_000
_ordinary = ThreadPoolExecutor(4, "work")
_giant = ThreadPoolExecutor(4, "work-giant")


class Work(NamedTuple, Generic[T]):
    """Something to do, whose cost is that of tokenizing `size` bytes of text."""

    size: int
    run: Callable[[], T]


class Abandoned(Exception):
    """Nobody waits for the work of this thread any more."""


class _Current(threading.local):
    """What the current thread is working for."""

    waiter: asyncio.Future[object] | None = None


_current = _Current()


async def offload(size: int, run: Callable[[], T]) -> T:
    """Do some work: at once if it is small, and otherwise on a thread."""
    if size <= SMALL:
        return run()
    loop = asyncio.get_running_loop()
    waiter = loop.create_future()
    pool = _giant if size > GIANT else _ordinary
    pool.submit(_work_for, waiter, run)
    result: T = await waiter
    return result


def stop_if_abandoned() -> None:
    """Raise `Abandoned` on a thread whose request has gone. Long work calls this now and then."""
    waiter = _current.waiter
    if waiter is not None and waiter.cancelled():
        raise Abandoned


def _work_for(waiter: asyncio.Future[object], run: Callable[[], object]) -> None:
    _current.waiter = waiter
    try:
        stop_if_abandoned()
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
