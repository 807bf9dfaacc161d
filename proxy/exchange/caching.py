"""Answers a request from the cache, or sees that its answer gets there."""

import contextlib
import time
from collections.abc import AsyncIterator
from functools import partial

from proxy.cache.answers import Answers
from proxy.cache.entries import CachedAnswer
from proxy.cache.flights import Flights
from proxy.cache.judge import Judge
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery, Hit
from proxy.core.answer import Answer, Usage
from proxy.core.protocols import KeyValueStore
from proxy.core.threads import offload, offload_if_unseen
from proxy.dialects import wire
from proxy.exchange.cache_query import may_read, may_write, query_of
from proxy.exchange.job import Job
from proxy.upstream.response import Canned

_LARGEST_ANSWER = 4 << 20
_MOST_COUNTED = 50_000


class Caching:
    def __init__(self, store: KeyValueStore, options: CacheOptions) -> None:
        self._answers = Answers(store, options)
        self._lifetime = options.lifetime
        self._flights = Flights(store)
        self._judge = Judge(options.judge, store, options.lifetime) if options.judge else None

    @contextlib.asynccontextmanager
    async def consult(self, job: Job) -> AsyncIterator[Canned | None]:
        """Gives the response to relay, or None if the request is to be forwarded in this block."""
        if not job.selection.cache:
            yield None
            return
        query = await offload_if_unseen(
            len(job.inbound.data), partial(query_of, job, self._lifetime)
        )
        reads, writes = may_read(job), may_write(job)
        async with contextlib.AsyncExitStack() as flight:
            hit = await self._answers.find(query) if reads else None
            if reads and not hit and not job.offline:
                if writes:
                    key = self._answers.shared_key(query, "flight", query.request)
                    await flight.enter_async_context(self._flights.turn(key))
                    hit = await self._answers.find_exact(query)
                hit = hit or await self._judged(job, query)
            if hit:
                await flight.aclose()
                _note(job, hit)
            else:
                job.cache = "miss" if reads else "bypass"
                if writes:
                    job.listeners.append(partial(self._keep, job, query))
            yield await _response(job, hit.entry.body) if hit and not job.offline else None

    async def _judged(self, job: Job, query: CacheQuery) -> Hit | None:
        if not self._judge or not (hit := await self._answers.borderline(query)):
            return None
        return hit if await self._judge.agrees(job, hit.entry.question, query.question) else None

    async def _keep(self, job: Job, query: CacheQuery, answer: Answer) -> None:
        if not answer.whole or len(answer.body) > _LARGEST_ANSWER or await job.forgotten():
            return
        entry = CachedAnswer(
            id=job.id,
            created=time.time(),
            tenant=job.scope.tenant,
            user=job.scope.user,
            model=job.model.name,
            mode=job.selection.label,
            question=query.question,
            body=answer.body if answer.usage else _with_usage(job, answer),
            # A call acts on the world, and its arguments may quote the question.
            exact_only=bool(answer.calls),
        )
        await self._answers.keep(query, entry)


def _with_usage(job: Job, answer: Answer) -> bytes:
    """A stream need not report usage, but clients expect it of the JSON that a hit may become."""
    usage = Usage(job.tokens_sent, job.model.tokenizer.count(answer.text[:_MOST_COUNTED]))
    model_answer = job.inbound.dialect.write_response(job.model.name, "", usage)
    return wire.with_fields(answer.body, usage=wire.members(model_answer)["usage"])


def _note(job: Job, hit: Hit) -> None:
    job.cache = f"{'would-hit' if job.offline else 'hit'}-{hit.tier}"
    matched = {"entry": hit.entry.id, "tier": hit.tier, "score": hit.score}
    # Another user's words stay out of this one's record, where erasing theirs would miss them.
    if hit.entry.user == job.scope.user:
        matched["question"] = hit.entry.question
    job.note("cache", matched)
    if not job.offline:
        job.headers["age"] = str(max(int(time.time() - hit.entry.created), 0))


async def _response(job: Job, body: bytes) -> Canned:
    if not job.request.stream:
        return Canned(body)
    write = partial(job.inbound.dialect.stream, body, job.request)
    return Canned(await offload(len(body) // 10, write), is_stream=True)
