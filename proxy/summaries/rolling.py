"""The rolling summary of a conversation: each one is the last, with one more span folded in.

A summary is stored under the exact history that it covers. Some clients drop their oldest messages
as they go, so it is also stored under its last few messages, with a trail of those before them. A
request may use that copy if its whole history is the end of the trail.
"""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial

import msgspec

from proxy.core.plan import Need
from proxy.core.protocols import RequestContext
from proxy.engine.cuts.points import openings
from proxy.engine.steps.summary import Summary, SummaryNeed
from proxy.summaries.scheduler import SummaryScheduler, SummaryTask
from proxy.summaries.summariser import ROLLING, Summariser, transcript

_RECENT_CUTS = 16
_PER_READ, _MOST_SEARCHED = 64, 512
_LAST_FEW = 4
_TRAIL_BYTES = 6


class _Trailed(msgspec.Struct, array_like=True):
    text: bytes
    trail: bytes
    """The start of the digest of each message that it covers."""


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
        cuts, problem = self._need.cuts, ""
        text, stop = await self._latest(cuts)
        if stop < cuts[-1]:
            problem = await self._scheduler.finish(self.task(cuts), self._need.wait, self._context)
            text, stop = await self._latest(cuts)
        problem = "" if stop >= cuts[-1] else problem or "the summary could not be stored"
        return Summary(text, stop - self._conversation.lead, problem)

    def _keys(self, stops: Sequence[int]) -> list[str]:
        """A summary is named by the exact history that it covers."""
        keys, history, start = [], hashlib.sha256(), self._conversation.lead
        for stop in stops:
            history.update(b"".join(self._conversation.digests[start:stop]))
            keys.append(self._summariser.key(history.digest()))
            start = stop
        return keys

    def _local_key(self, stop: int) -> str:
        start = max(stop - _LAST_FEW, self._conversation.lead)
        return self._summariser.key(b"ending %b" % self._conversation.fingerprint(stop, start))

    def _trail(self, stop: int) -> bytes:
        covered = self._conversation.digests[self._conversation.lead : stop]
        return b"".join([digest[:_TRAIL_BYTES] for digest in covered])

    async def _latest(self, cuts: Sequence[int]) -> tuple[str, int]:
        """The stored summary nearest to the last cut, and the message that it reaches."""
        for batch in self._places(cuts):
            stops = sorted(batch)
            keys = [*self._keys(stops), *map(self._local_key, stops)]
            found = await self._scheduler.get_many(keys)
            for stop in batch:
                exact, local = found[stops.index(stop) :: len(stops)]
                if text := exact or self._verified(local, stop):
                    return text.decode(errors="replace"), stop
        return "", self._conversation.lead

    def _places(self, cuts: Sequence[int]) -> Iterator[Sequence[int]]:
        """Where a usable summary may end, in batches, the best first. Cuts may have moved."""
        yield cuts[-1:]
        starts = openings(self._conversation)
        # One that also covers some of the messages that stay does no harm.
        yield [at for at in starts if at > cuts[-1]][:_PER_READ]
        near = [at for at in starts if at < cuts[-1]][-_MOST_SEARCHED:]
        places = sorted({*near, *cuts[:-1]}, reverse=True)
        for first in range(0, len(places), _PER_READ):
            yield places[first : first + _PER_READ]

    def _verified(self, stored: bytes | None, stop: int) -> bytes | None:
        if stored is None:
            return None
        trailed = msgspec.msgpack.decode(stored, type=_Trailed)
        return trailed.text if trailed.trail.endswith(self._trail(stop)) else None

    async def _write(self, cuts: Sequence[int]) -> None:
        """Catch up from the latest stored summary, taking as many spans a call as fit."""
        await self._scheduler.wait_for(self._keys(cuts[:-1])[-_RECENT_CUTS:])
        summary, start = await self._latest(cuts)
        stops = [stop for stop in cuts if stop > start]
        for stop, key, following in zip(stops, self._keys(stops), [*stops[1:], None], strict=True):
            if (
                following
                and self._conversation.size(start, following) <= self._summariser.chunk * 0.9
            ):
                continue
            span = transcript(self._conversation, range(start, stop))
            written = await self._summariser.fold(ROLLING, span, summary)
            stored = await self._scheduler.keep(key, written.encode())
            trailed = msgspec.msgpack.encode(_Trailed(stored, self._trail(stop)))
            await self._scheduler.keep(self._local_key(stop), trailed)
            summary = stored.decode(errors="replace")
            start = stop
