"""Where a plan is made: on the event loop if it is likely to be quick, or else on a thread."""

import time
from collections.abc import Callable

from proxy.core.body import landmarks
from proxy.core.memo import Memo
from proxy.core.plan import Plan
from proxy.core.threads import BRIEF, GIANT, SMALL, offload, offload_if_slow
from proxy.exchange.stages import Parsed


class Pace:
    """Goes by each conversation's last turn, as most of what that worked out is still at hand."""

    def __init__(self) -> None:
        self._was_quick: Memo[tuple[str, bytes], bool] = Memo(5000)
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

        is_likely_quick = size <= GIANT and mode in self._have_cut and self._was_quick.get(key)
        plan, seconds = await (offload_if_slow if is_likely_quick else offload)(size, timed)
        self._was_quick.put(key, seconds < BRIEF)
        if plan.cuts:
            self._have_cut.add(mode)
        return plan
