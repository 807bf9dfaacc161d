"""The rolling summary of a conversation: each one is the last, with one more span folded in."""

import hashlib
from collections.abc import Sequence
from functools import partial

from proxy.core.plan import Need
from proxy.core.protocols import RequestContext
from proxy.engine.steps.summary import Summary, SummaryNeed
from proxy.summaries.scheduler import SummaryScheduler, SummaryTask
from proxy.summaries.summariser import ROLLING, Summariser, transcript

_PER_READ = 16


class RollingSummaries:
    """The supplier of `SummaryNeed`."""

    def __init__(self, scheduler: SummaryScheduler) -> None:
        self._scheduler = scheduler

    async def supply(self, need: Need, context: RequestContext) -> Summary | None:
        assert isinstance(need, SummaryNeed)
        chain = _Chain(self._scheduler, need, context)
        summary = await chain.shown() if need.cuts else None
        if need.next_cut and not context.offline:
            self._scheduler.start(chain.task((*need.cuts, need.next_cut)))
        return summary


class _Chain:
    def __init__(
        self, scheduler: SummaryScheduler, need: SummaryNeed, context: RequestContext
    ) -> None:
        self._scheduler, self._need, self._context = scheduler, need, context
        self._conversation = context.conversation
        self._summariser = Summariser(context, need.model, need.size)

    async def shown(self) -> Summary:
        [key] = self._keys(self._need.cuts[-1:])
        return await self._scheduler.shown(key, Summary, self._outcome, self._context)

    def task(self, cuts: Sequence[int]) -> SummaryTask:
        opening, key = self._keys([cuts[0], cuts[-1]])
        return SummaryTask(key, partial(self._write, cuts), self._summariser.pause_key, opening)

    async def _outcome(self) -> Summary:
        cuts = self._need.cuts
        problem = await self._scheduler.finish(self.task(cuts), self._need.wait, self._context)
        text, stop = await self._latest(cuts)
        problem = "" if stop == cuts[-1] else problem or "the summary could not be stored"
        return Summary(text, stop - self._conversation.lead, problem)

    def _keys(self, stops: Sequence[int]) -> list[str]:
        """A summary is named by the exact history that it covers."""
        keys, history, start = [], hashlib.sha256(), self._conversation.lead
        for stop in stops:
            history.update(b"".join([m.digest for m in self._conversation.messages[start:stop]]))
            keys.append(self._summariser.key(history.digest()))
            start = stop
        return keys

    async def _latest(self, cuts: Sequence[int]) -> tuple[str, int]:
        """The stored summary that covers the most, and the cut that it reaches."""
        newest_first = list(zip(self._keys(cuts), cuts, strict=True))[::-1]
        for at in range(0, len(cuts), _PER_READ):
            batch = newest_first[at : at + _PER_READ]
            texts = await self._scheduler.get_many([key for key, _ in batch])
            for text, (_, stop) in zip(texts, batch, strict=True):
                if text:
                    return text.decode(errors="replace"), stop
        return "", self._conversation.lead

    async def _write(self, cuts: Sequence[int]) -> None:
        """Catch up from the latest stored summary, taking as many spans a call as fit."""
        await self._scheduler.wait_for(self._keys(cuts[:-1])[-_PER_READ:])
        summary, start = await self._latest(cuts)
        stops = [stop for stop in cuts if stop > start]
        for stop, key, following in zip(stops, self._keys(stops), [*stops[1:], None], strict=True):
            if (
                following
                and self._conversation.size(start, following) <= self._summariser.chunk * 0.9
            ):
                continue
            span = transcript(self._conversation.messages[start:stop])
            written = await self._summariser.fold(ROLLING, span, summary)
            summary = (await self._scheduler.keep(key, written.encode())).decode(errors="replace")
            start = stop
