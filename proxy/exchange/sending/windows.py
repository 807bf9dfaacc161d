"""What is known of a model's real window and counts, from its server and from earlier requests.

All of it is kept by tenant, as a caller can steer what an upstream says.
"""

import asyncio
import time
from dataclasses import dataclass, field

import msgspec

from proxy.core.memo import Memo
from proxy.core.model import Model
from proxy.core.protocols import KeyValueStore
from proxy.core.scope import Scope
from proxy.core.threads import offload
from proxy.exchange.job import Job
from proxy.exchange.sending.lessons import Lesson, from_overflow, is_lasting
from proxy.models.discovery import Discovery
from proxy.models.overflow import Overflow
from proxy.models.table import ECHO
from proxy.upstream.routes import Route
from proxy.upstream.transport import Transport

# In seconds.
_LESSON_LIFETIME = 6 * 3600
_REREAD_AFTER = 30
_REDISCOVER_AFTER = 300
_ASKED_WITH = ("authorization", "x-api-key", "api-key", "anthropic-version", "via")


@dataclass(slots=True)
class _Known:
    listed: Model
    """As the table and the config have it."""
    model: Model
    lesson: Lesson = field(default_factory=Lesson)
    served: int | None = None
    reread_at: float = 0
    rediscover_at: float = 0
    updating: asyncio.Lock = field(default_factory=asyncio.Lock)


class Windows:
    def __init__(self, store: KeyValueStore, transport: Transport) -> None:
        self._store, self._transport = store, transport
        self._known: Memo[tuple[str, str, str], _Known] = Memo(
            40_000, lambda known: 1 + len(known.model.name) // 100
        )

    def current(self, tenant: str, route: Route, listed: Model) -> Model:
        """The model as this worker last knew it. Nothing is read or asked."""
        known = self._known.get((tenant, route.address, listed.name))
        return known.model if known else listed

    async def update(self, job: Job) -> None:
        """Give a job that is about to be planned the best that is known, looking now and then."""
        if job.model.name == ECHO:
            return
        known = self._of(job)
        if known.reread_at <= time.monotonic():
            async with known.updating:
                if known.reread_at <= time.monotonic():
                    await self._look(job, known)
        await _apply(job, known.model, known)

    def lesson(self, job: Job) -> Lesson:
        return self._of(job).lesson

    async def learn(self, job: Job, lesson: Lesson, *, lasting: bool = True) -> Model:
        """Later requests go by a lasting lesson, on every worker."""
        known = self._of(job)
        model = lesson.applied_to(known.listed)
        job.note("learned", lesson)
        if lasting and lesson != known.lesson:
            known.lesson, known.model = lesson, model
            value = msgspec.json.encode(lesson)
            await asyncio.to_thread(self._store.put, _key(job), value, _LESSON_LIFETIME)
        return model

    async def learn_from(self, job: Job, overflow: Overflow, attempt: int) -> Model:
        lesson = from_overflow(self.lesson(job), job, overflow, attempt)
        return await self.learn(job, lesson, lasting=is_lasting(job, overflow))

    async def adopt(self, job: Job, model: Model) -> None:
        """Plan this job for another model from now on."""
        await _apply(job, model, self._of(job))

    def _of(self, job: Job) -> _Known:
        name = job.model.name
        key = (job.scope.tenant, job.route.address, name)
        if known := self._known.get(key):
            return known
        listed = job.services.model_named(name)
        return self._known.put(key, _Known(listed, listed))

    async def _look(self, job: Job, known: _Known) -> None:
        route, inbound = job.route, job.inbound
        # A hosted model that the table knows has nothing more to tell.
        worth_asking = known.listed.guessed or route.address.startswith("http:")
        if worth_asking and not route.options.provider and known.rediscover_at <= time.monotonic():
            signed, _ = route.signed(inbound.headers, "", inbound.caller)
            headers = {name: signed[name] for name in _ASKED_WITH if name in signed}
            discovery = Discovery(self._transport, route, headers, job.model.name)
            known.served = await discovery.window() or known.served
            known.rediscover_at = time.monotonic() + _REDISCOVER_AFTER
        before = known.lesson
        stored = await asyncio.to_thread(self._store.get, _key(job))
        if known.lesson is before:
            known.lesson = Lesson.read(stored)
        known.lesson = known.lesson.under(known.served)
        known.model = known.lesson.applied_to(known.listed)
        known.reread_at = time.monotonic() + _REREAD_AFTER


def _key(job: Job) -> str:
    return Scope(job.scope.tenant).key("window", job.route.address, job.model.name)


async def _apply(job: Job, model: Model, known: _Known) -> None:
    if model is not job.model:
        recount = model.tokenizer.name != job.model.tokenizer.name
        job.model, read = model, job.inbound.dialect.read
        if recount:
            job.conversation = await offload(
                len(job.inbound.data), lambda: read(job.request, model)
            )
    # Agents ask for more output than a local server's whole window, and it gives what room is left.
    if known.served and (job.request.max_output or 0) >= known.served:
        job.request = msgspec.structs.replace(job.request, max_output=None)
