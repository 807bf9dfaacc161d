"""Answers a request from the cache, or sees that its answer gets there."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import NamedTuple

from proxy.archive.cache_hits import QuestionBehind
from proxy.cache.answers import Answers
from proxy.cache.entries import CachedAnswer
from proxy.cache.judge import Judge
from proxy.cache.learning.suggestions import Learning, Suggestion
from proxy.cache.matching.changing import tells_the_present
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery, Hit
from proxy.core.answer import Answer, Usage
from proxy.core.protocols import KeyValueStore
from proxy.core.threads import SMALL, offload
from proxy.dialects import wire
from proxy.exchange.cache_learning import FreshAnswer, Teacher
from proxy.exchange.cache_query import may_read, may_write, query_of
from proxy.exchange.context import Context, Services
from proxy.exchange.gather import Learner
from proxy.exchange.headers import CACHE
from proxy.exchange.stages import Attempt, Gathered, Parsed
from proxy.stores.single_flight import SingleFlight
from proxy.upstream.response import Canned

_LARGEST_ANSWER = 4 << 20
_MOST_COUNTED = 50_000


class Lookup(NamedTuple):
    """What the cache has to say to a request."""

    hit: Canned | None = None
    """The response to relay, in place of forwarding the request."""
    keep: Callable[[Attempt, Answer], Awaitable[None]] | None = None

    def learners(self, attempt: Attempt | None) -> list[Learner]:
        return [partial(self.keep, attempt)] if self.keep and attempt else []


class Caching:
    """The cache's part in an exchange. Identical requests wait for one upstream call."""

    def __init__(self, store: KeyValueStore, options: CacheOptions) -> None:
        self._answers = Answers(store, options)
        self._options = options
        self._flights = SingleFlight(store)
        self._judge = Judge(options.judge, store, options) if options.judge else None
        self._learning = Learning(store, options)
        self._teacher = Teacher(self._learning, self._judge)

    @contextlib.asynccontextmanager
    async def consult(self, gathered: Gathered, services: Services) -> AsyncIterator[Lookup]:
        """Look a request up. After a miss, its twins wait until the block ends."""
        parsed = gathered.parsed
        if not parsed.selection.cache:
            yield Lookup()
            return
        context = Context(parsed, services)
        # Reading the wording of a message is several times slower than tokenizing it.
        size = min(4 * len(parsed.request.body.data), 100 * SMALL)
        query = await offload(size, partial(query_of, gathered, self._options))
        is_usable = not query.is_changing or self._options.changing_lifetime_seconds > 0
        reads, writes = is_usable and may_read(parsed), is_usable and may_write(parsed)
        async with contextlib.AsyncExitStack() as flight:
            hit, checked = await self._find(parsed, query) if reads else (None, None)
            if reads and not hit and not parsed.offline:
                if writes:
                    key = query.shared_key("flight", query.request)
                    await flight.enter_async_context(self._flights.turn(key))
                    hit = await self._answers.find_exact(query)
                if not (hit or checked):
                    hit = await self._judged(context, query)
            if hit:
                await flight.aclose()
                _note(parsed, hit)
            else:
                parsed.trace.headers[CACHE] = "check" if checked else "miss" if reads else "bypass"
            if hit and not parsed.offline:
                yield Lookup(await _response(parsed, hit))
            elif hit:
                yield Lookup(keep=checked and partial(self._only_check, context, query, checked))
            else:
                yield Lookup(keep=partial(self._keep, context, query, checked) if writes else None)

    async def _find(
        self, parsed: Parsed, query: CacheQuery
    ) -> tuple[Hit | None, Suggestion | None]:
        """A hit, and a learned answer to compare with the model's. Only `observe` gets both."""
        if hit := await self._answers.find(query):
            return hit, None
        if not (found := await asyncio.to_thread(self._learning.suggest, query)):
            return None, None
        hit = found.hit if found.is_trusted else None
        if not may_write(parsed):
            return hit, None
        if parsed.offline or not hit:
            return hit, found
        return (None, found) if self._learning.is_check_due() else (hit, None)

    async def _judged(self, context: Context, query: CacheQuery) -> Hit | None:
        if not self._judge or not (hit := await self._answers.borderline(query)):
            return None
        agrees = await self._judge.same_questions(context, hit.entry.question, query.question)
        return hit if agrees else None

    async def _only_check(
        self,
        context: Context,
        query: CacheQuery,
        checked: Suggestion,
        attempt: Attempt,
        answer: Answer,
    ) -> None:
        if answer.whole:
            fresh = FreshAnswer(
                query, attempt.parsed.dialect, answer.said, checked, is_stored=False
            )
            await self._teacher.teach(context, fresh)

    async def _keep(
        self,
        context: Context,
        query: CacheQuery,
        checked: Suggestion | None,
        attempt: Attempt,
        answer: Answer,
    ) -> None:
        if not answer.whole or len(answer.body) > _LARGEST_ANSWER or await context.forgotten():
            return
        lifetime = self._options.lifetime
        is_changing = query.is_changing or bool(query.context and tells_the_present(answer.said))
        if is_changing:
            lifetime = min(lifetime, self._options.changing_lifetime_seconds)
        if lifetime:
            await self._answers.keep(query, _entry(query, attempt, answer), lifetime)
        if not is_changing and self._learning.applies_to(query):
            # Beside a call, the text is not the answer.
            said = "" if answer.calls else answer.said
            fresh = FreshAnswer(query, attempt.parsed.dialect, said, checked, is_stored=True)
            await self._teacher.teach(context, fresh)


def _entry(query: CacheQuery, attempt: Attempt, answer: Answer) -> CachedAnswer:
    parsed = attempt.parsed
    return CachedAnswer(
        id=parsed.id,
        created=time.time(),
        tenant=parsed.scope.tenant,
        user=parsed.scope.user,
        model=parsed.model.name,
        mode=parsed.selection.label,
        question=query.question,
        body=answer.body if answer.usage else _with_usage(attempt, answer),
        # A call acts on the world, and its arguments may quote the question.
        exact_only=bool(answer.calls),
    )


def _with_usage(attempt: Attempt, answer: Answer) -> bytes:
    """An answer's body with usage, which a stream may lack and clients expect of plain JSON."""
    model, dialect = attempt.parsed.model, attempt.parsed.dialect
    usage = Usage(attempt.tokens, model.tokenizer.count(answer.text[:_MOST_COUNTED]))
    model_answer = dialect.write_response(model.name, "", usage)
    return wire.with_fields(answer.body, usage=wire.members(model_answer)["usage"])


def _note(parsed: Parsed, hit: Hit) -> None:
    trace = parsed.trace
    trace.headers[CACHE] = f"{'would-hit' if parsed.offline else 'hit'}-{hit.tier}"
    # Another user's words stay out of this one's record, where erasing theirs would miss them.
    questions = [
        QuestionBehind(each.id, each.question if each.user == parsed.scope.user else None)
        for each in hit.sources
    ]
    trace.notes["cache"] = {
        "entry": hit.entry.id,
        "tier": hit.tier,
        "score": hit.score,
        "questions": questions,
    }
    if not parsed.offline:
        trace.headers["age"] = str(max(int(time.time() - hit.entry.created), 0))


async def _response(parsed: Parsed, hit: Hit) -> Canned:
    body = hit.entry.body
    if not parsed.request.stream:
        return Canned(body)
    write = partial(parsed.dialect.stream, body, parsed.request)
    return Canned(await offload(len(body) // 10, write), is_stream=True)
