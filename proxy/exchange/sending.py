"""Send: plan a job, call its upstream, and plan again if the refusal shows what would pass."""

import dataclasses
from functools import partial

import structlog

from proxy.core.answer import Answer
from proxy.core.model import Model
from proxy.core.protocols import Client
from proxy.dialects import thinking
from proxy.exchange import lessons
from proxy.exchange.calling import Calls, as_sent
from proxy.exchange.job import Job
from proxy.exchange.offload import offload
from proxy.exchange.planning import Planner
from proxy.exchange.relay import relay
from proxy.exchange.windows import Windows
from proxy.upstream.models import ECHO
from proxy.upstream.overflow import Overflow, read_overflow
from proxy.upstream.response import Peeked, Response, peek

_log = structlog.get_logger()
_RETRIES = 2
# Early builds of llama.cpp report an overflow with 500.
_REFUSALS = (400, 413, 422, 500)


@dataclasses.dataclass(frozen=True, slots=True)
class Sender:
    planner: Planner
    calls: Calls
    windows: Windows

    async def prepare(self, job: Job) -> None:
        """All that comes before planning."""
        self.calls.check(job)
        if job.selection.mode.rewrites:
            await self.windows.update(job)

    async def forward(self, job: Job, client: Client) -> None:
        await self.prepare(job)
        response = await self._accepted(job)
        if response.status >= 300 or job.tokens_sent < lessons.TELLING_SIZE:
            await relay(job, response, client)
        elif response.is_stream:
            await relay(job, response, client)
            await self._review(job, job.answer)
        else:
            # A plain answer comes all at once, so its headers can still carry a warning.
            response = await peek(response)
            answer = await _answer(job, response)
            await self._review(job, answer)
            await relay(job, response, client)
            await self._review(job, None if answer.usage else job.answer)

    async def _accepted(self, job: Job) -> Response:
        """The first response that there is no remedy for."""
        earlier_warnings = len(job.warnings)
        await self.planner.plan(job)
        response = await self.calls.make(job)
        for attempt in range(_RETRIES):
            if response.status not in _REFUSALS or not _rewrites(job):
                break
            response, refused = await peek(response), as_sent(job)
            try:
                if not await self._remedied(job, response.start, attempt, earlier_warnings):
                    break
            except BaseException:
                response.close()
                raise
            response.close()
            self.calls.supersede(job, refused, response.status, await _answer(job, response))
            response = await self.calls.make(job)
        return response

    async def _remedied(self, job: Job, error: bytes, attempt: int, earlier_warnings: int) -> bool:
        """Plan the job again, and say whether that made a difference."""
        refused, stale_thinking = job.sent, thinking.MISMATCH.encode() in error
        if stale_thinking:
            model = dataclasses.replace(job.model, binds_thinking=True)
        elif overflow := read_overflow(error):
            model = await self._learn(job, overflow, attempt)
        else:
            return False
        await self.windows.adopt(job, model)
        del job.warnings[earlier_warnings:]
        await self.planner.plan(job)
        if stale_thinking and job.plan and job.sent is job.request.body:
            # This prompt is as the caller wrote it, but the one that the thinking followed was not.
            render = partial(job.inbound.dialect.render, job.request, job.plan, model)
            job.sent = await offload(len(job.inbound.data) // 100, render)
        assert job.sent and refused
        return job.sent.data != refused.data

    async def _learn(self, job: Job, overflow: Overflow, attempt: int) -> Model:
        lesson = lessons.from_overflow(self.windows.lesson(job), job, overflow, attempt)
        return await self.windows.learn(job, lesson, lasting=lessons.is_lasting(job, overflow))

    async def _review(self, job: Job, answer: Answer | None) -> None:
        """Compare the upstream's count of the prompt with the proxy's."""
        if answer is None or job.model.name == ECHO:
            return
        size = len(job.sent.data) // 20 if job.sent else 0
        if lessons.is_short(job, answer) and (
            warning := await offload(size, partial(lessons.truncation, job, answer))
        ):
            job.warn(warning)
            _log.warning("truncated upstream", id=job.id, model=job.model.name[:200])
        elif not _rewrites(job):
            return
        elif overflow := read_overflow(answer.error.encode(errors="replace")):
            # It came inside a stream, too late for this request but not for the next.
            await self._learn(job, overflow, 0)
        elif (
            lesson := lessons.from_usage(known := self.windows.lesson(job), job, answer)
        ) != known:
            await self.windows.learn(job, lesson)


def _rewrites(job: Job) -> bool:
    return job.selection.mode.rewrites and not job.offline


async def _answer(job: Job, response: Peeked) -> Answer:
    read = partial(job.inbound.dialect.answer, response.start)
    return await offload(len(response.start) // 10, read)
