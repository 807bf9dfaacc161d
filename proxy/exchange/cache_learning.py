"""Teaches the cache from a fresh answer, and has the judge settle what is in doubt."""

import asyncio
import weakref
from dataclasses import dataclass

from proxy.cache.judge import Judge
from proxy.cache.learning.suggestions import Comparison, Learning, Suggestion
from proxy.cache.query import CacheQuery
from proxy.core.protocols import Dialect, RequestContext

_MOST_JUDGED = 2
# Other work shares the background's queue, and a slow judge must not fill it.
_MOST_WAITING = 32


@dataclass(frozen=True, eq=False)
class FreshAnswer:
    query: CacheQuery
    dialect: Dialect
    text: str
    checked: Suggestion | None
    """What the cache would have answered."""
    is_stored: bool


class Teacher:
    def __init__(self, learning: Learning, judge: Judge | None) -> None:
        self._learning, self._judge = learning, judge
        self._waiting = weakref.WeakSet[FreshAnswer]()

    async def teach(self, context: RequestContext, fresh: FreshAnswer) -> None:
        """The caller waits for this, but never for the judge."""
        compare, judge = self._learning.compare, self._judge
        comparison = await asyncio.to_thread(compare, fresh.query, fresh.text, fresh.checked)
        has_doubts = comparison.doubtful and not (fresh.checked and comparison.agreeing)
        if not (judge and has_doubts) or context.offline or len(self._waiting) >= _MOST_WAITING:
            await self._conclude(context, fresh, comparison)
            return

        async def with_judge(later: RequestContext) -> None:
            await self._conclude(later, fresh, await self._judged(later, judge, fresh, comparison))

        self._waiting.add(fresh)
        context.in_background("teaching the cache", with_judge)

    async def _judged(
        self, context: RequestContext, judge: Judge, fresh: FreshAnswer, comparison: Comparison
    ) -> Comparison:
        """One answer stands for all that share a label with it."""
        settled, calls = comparison.labels, 0
        for other in comparison.doubtful:
            if calls == _MOST_JUDGED or other.example.labels & settled:
                continue
            settled, calls = settled | other.example.labels, calls + 1
            if entry := await asyncio.to_thread(self._learning.entry_of, other):
                stored = fresh.dialect.answer(entry.body).said
                if await judge.same_answers(context, stored, fresh.text):
                    comparison = comparison._replace(agreeing=(*comparison.agreeing, other))
        return comparison

    async def _conclude(
        self, context: RequestContext, fresh: FreshAnswer, comparison: Comparison
    ) -> None:
        def write() -> None:
            if fresh.checked:
                self._learning.settle(fresh.query, fresh.checked, comparison)
            if fresh.is_stored:
                self._learning.remember(fresh.query, context.id, comparison)

        self._waiting.discard(fresh)
        if not await context.forgotten():
            await asyncio.to_thread(write)
