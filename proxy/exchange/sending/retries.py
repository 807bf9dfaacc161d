"""Planning again, when an upstream's refusal shows what would pass."""

import dataclasses
from functools import partial

from proxy.core.threads import offload
from proxy.dialects import thinking
from proxy.exchange.job import Job
from proxy.exchange.planning import Planner
from proxy.exchange.sending.calls import Calls, as_sent
from proxy.exchange.sending.lessons import overflow_in
from proxy.exchange.sending.relay import answer_in
from proxy.exchange.sending.windows import Windows
from proxy.upstream.response import Response, peek

_RETRIES = 2
# Early builds of llama.cpp report an overflow with 500.
_REFUSALS = (400, 413, 422, 500)


@dataclasses.dataclass(frozen=True, slots=True)
class Retries:
    planner: Planner
    calls: Calls
    windows: Windows

    async def past_refusals(self, job: Job, response: Response) -> Response:
        """The first response that there is no remedy for."""
        for attempt in range(_RETRIES):
            if response.status not in _REFUSALS or not job.rewrites:
                break
            response, refused = await peek(response), as_sent(job)
            try:
                if not await self._remedied(job, response.start, attempt):
                    break
            except BaseException:
                response.close()
                raise
            response.close()
            self.calls.supersede(job, refused, response.status, await answer_in(job, response))
            response = await self.calls.make(job)
        return response

    async def _remedied(self, job: Job, error: bytes, attempt: int) -> bool:
        """Plan the job again, and say whether that made a difference."""
        refused, stale_thinking = job.sent, thinking.MISMATCH.encode() in error
        if stale_thinking:
            model = dataclasses.replace(job.model, binds_thinking=True)
        elif overflow := overflow_in(error, job):
            model = await self.windows.learn_from(job, overflow, attempt)
        else:
            return False
        await self.windows.adopt(job, model)
        await self.planner.plan(job)
        if stale_thinking and job.plan and job.sent is job.request.body:
            # This prompt is as the caller wrote it, but the one that the thinking followed was not.
            render = partial(job.inbound.dialect.render, job.request, job.plan, model)
            job.sent = await offload(len(job.inbound.data) // 100, render)
        assert job.sent and refused
        return job.sent.data != refused.data
