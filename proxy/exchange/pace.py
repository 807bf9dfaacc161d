"""Where a plan is made: on the event loop if it is likely to be quick, or else on a thread."""

import time
from collections.abc import Callable

from proxy.core.body import landmarks
from proxy.core.memo import Memo
from proxy.core.plan import Plan
from proxy.core.threads import BRIEF, GIANT, SMALL, offload, offload_if_slow
from proxy.exchange.stages import Parsed

_SLOW_TURNS = 2
"""One slow turn, such as the first or a cut, leaves the next with little to do."""


class Pace:
    """Goes by each conversation's last turns, as most of what they worked out is still at hand."""

    def __init__(self) -> None:
        self._slow_in_a_row: Memo[tuple[str, bytes], int] = Memo(5000)
        self._have_cut: set[str] = set()
        """The modes that have made a cut, and so have loaded what that takes."""

    async def run(self, decide: Callable[[], Plan], parsed: Parsed, size: int) -> Plan:
        """`size` is how much text the steps would have to read if nothing were at hand."""
        if size <= SMALL:
            return decide()
        mode = parsed.selection.mode.id
        key = mode, next(landmarks(parsed.request.digests), b"")

        def timed() -> tuple[Plan, float]:
            started = time.thread_time()
            return decide(), time.thread_time() - started

        slow = self._slow_in_a_row.get(key)
        is_warm = slow is not None and slow < _SLOW_TURNS and mode in self._have_cut
        run = offload_if_slow if is_warm and size <= GIANT else offload
        plan, seconds = await run(size, timed)
        self._slow_in_a_row.put(key, 0 if seconds < BRIEF else (slow or 0) + 1)
        if plan.cuts:
            self._have_cut.add(mode)
        return plan
