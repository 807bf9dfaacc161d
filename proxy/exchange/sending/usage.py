"""Comparing an upstream's count of a prompt with the proxy's."""

from functools import partial

import structlog

from proxy.core.answer import Answer
from proxy.core.protocols import Client
from proxy.core.threads import offload
from proxy.exchange.job import Job
from proxy.exchange.sending import lessons
from proxy.exchange.sending.relay import answer_in, relay
from proxy.exchange.sending.windows import Windows
from proxy.models.table import ECHO
from proxy.upstream.response import Response, peek

_log = structlog.get_logger()


async def relay_and_learn(job: Job, response: Response, client: Client, windows: Windows) -> None:
    if response.status >= 300 or job.tokens_sent < lessons.TELLING_SIZE or job.model.name == ECHO:
        await relay(job, response, client)
        return
    early = None
    if not response.is_stream:
        # A plain answer comes all at once, so its headers can still carry a warning.
        response = await peek(response)
        await _review(job, early := await answer_in(job, response), windows)
    await relay(job, response, client)
    if job.answer and not (early and early.usage):
        await _review(job, job.answer, windows)


async def _review(job: Job, answer: Answer, windows: Windows) -> None:
    size = len(job.sent.data) // 20 if job.sent else 0
    if lessons.is_short(job, answer) and (
        warning := await offload(size, partial(lessons.truncation, job, answer))
    ):
        job.warn(warning)
        _log.warning("truncated upstream", id=job.id, model=job.model.name[:200])
    elif not job.rewrites:
        return
    elif answer.error and (overflow := lessons.overflow_in(answer.error.encode(), job)):
        # It came inside a stream, too late for this request but not for the next.
        await windows.learn_from(job, overflow, 0)
    elif (lesson := lessons.from_usage(known := windows.lesson(job), job, answer)) != known:
        await windows.learn(job, lesson)
