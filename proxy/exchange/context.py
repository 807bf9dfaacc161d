"""A request as its sources, suppliers and the cache see it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

import structlog
from msgspec.structs import replace

from proxy.archive.erasures import erased_since
from proxy.core.answer import Answer
from proxy.core.model import Model
from proxy.core.protocols import RequestContext
from proxy.exchange.background import Background
from proxy.exchange.headers import ARCHIVE
from proxy.exchange.side_calls import archived_without_text
from proxy.exchange.stages import Parsed
from proxy.exchange.trace import Trace
from proxy.models.table import Models
from proxy.stores.backlog import Backlog
from proxy.stores.database import Database
from proxy.stores.deadline import in_time

_log = structlog.get_logger()
_WRITE_PATIENCE = 1.0
"""Seconds for which an answer waits for what it has to store."""


class SideCaller(Protocol):
    async def __call__(
        self, cause: Parsed, purpose: str, model: Model, instructions: str, text: str, limit: int
    ) -> Answer: ...


@dataclass(frozen=True, slots=True)
class Services:
    """What a context needs from outside its request."""

    models: Models
    database: Database
    backlog: Backlog
    background: Background
    ask: SideCaller


class Context:
    """The exchange's `RequestContext`, where each member is described."""

    def __init__(self, parsed: Parsed, services: Services) -> None:
        self._parsed, self._services = parsed, services
        self.id, self.scope, self.mode_id = parsed.id, parsed.scope, parsed.selection.mode.id
        self.model, self.conversation = parsed.model, parsed.conversation
        self.offline = parsed.offline
        self.keeps_text = ARCHIVE not in parsed.inbound.headers

    def header(self, name: str) -> str:
        return self._parsed.inbound.headers.get(name, "").strip()

    def warn(self, warning: str) -> None:
        self._parsed.trace.warn(warning)

    def note(self, name: str, value: object) -> None:
        self._parsed.trace.notes[name] = value

    def model_named(self, name: str | None) -> Model:
        return self._services.models.named(name) if name else self.model

    async def ask(
        self,
        purpose: str,
        instructions: str,
        text: str,
        max_output: int,
        model: str | None = None,
        *,
        archives_text: bool = True,
    ) -> Answer:
        asked = self.model_named(model)
        cause = self._parsed if archives_text else archived_without_text(self._parsed)
        answer = await self._services.ask(cause, purpose, asked, instructions, text, max_output)
        # Whoever asked would store the answer, after the rest of this user's data has gone.
        if await self.forgotten():
            return Answer(b"", "refusal", error="its user was erased")
        return answer

    async def forgotten(self) -> bool:
        return bool(self.scope.user) and await in_time(self._was_erased)

    async def store(self, what: str, write: Callable[[], object]) -> None:
        def write_unless_erased() -> None:
            if not self._was_erased():
                write()

        task = self._services.backlog.add(self.scope.prefix, write_unless_erased)
        # The request's record waits for it, and says so if it fails.
        self._parsed.trace.writes[task] = what
        await asyncio.wait([task], timeout=_WRITE_PATIENCE)

    def in_background(self, what: str, job: Callable[[RequestContext], Awaitable[None]]) -> None:
        # The request's record will have been closed, so the job's warnings go to the log.
        trace = Trace(asked_at=self._parsed.trace.asked_at)

        async def run() -> None:
            await job(Context(replace(self._parsed, trace=trace), self._services))
            for warning in trace.warnings:
                _log.warning(warning, id=self.id)

        if not self._services.background.add(self.scope.prefix, run):
            self.warn(f"{what} was skipped, as too much work is waiting")

    def _was_erased(self) -> bool:
        with self._services.database.reading() as connection:
            scope, asked_at = self.scope, self._parsed.trace.asked_at
            return erased_since(connection, scope.tenant, scope.user, asked_at)
