"""Lets work start on the event loop, and leave it on finding that there is much to do.

The next turn of a long conversation is mostly known already, and reading it takes less time than a
change of thread. Whether it is known shows only once the work has begun.
"""

import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

SMALL = 16_000
"""Even at first sight, this many bytes of text take only a few milliseconds."""
_hurried: ContextVar[bool] = ContextVar("hurried", default=False)


class TooMuchWork(BaseException):
    """Not an error, so handlers of errors must let it pass."""


def if_quick(work: Callable[[], T]) -> T:
    """Run `work`, which must be safe to abandon and start again."""
    token = _hurried.set(True)
    try:
        return work()
    finally:
        _hurried.reset(token)


def expect_work(size: float = math.inf) -> None:
    """Announce work on `size` bytes of unseen text. Inside `if_quick`, much of it raises."""
    if size > SMALL and _hurried.get():
        raise TooMuchWork
