"""One request in progress."""

import secrets
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from proxy.archive.record import State
from proxy.archive.writer import PendingRecord
from proxy.core.answer import Answer
from proxy.core.body import Body
from proxy.core.conversation import Conversation
from proxy.core.material import Material
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Request
from proxy.core.scope import Scope
from proxy.exchange.inbound import Inbound
from proxy.modes.catalog import Selection
from proxy.upstream.routes import Route

_LONGEST_WARNING = 1000


class Services(Protocol):
    """What a job needs from the exchange in order to be an `RequestContext`."""

    def model_named(self, name: str) -> Model: ...

    async def ask(
        self, cause: "Job", purpose: str, model: Model, instructions: str, text: str, limit: int
    ) -> Answer: ...

    async def was_erased(self, job: "Job") -> bool: ...


@dataclass(slots=True, kw_only=True)
class Job:
    """Each stage of the exchange fills in its own group of fields."""

    services: Services
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    created: float = field(default_factory=time.time)
    origin: str = "request"
    parent: str | None = None
    dry_run: bool = False

    # Parse
    started: float
    inbound: Inbound
    request: Request
    conversation: Conversation
    selection: Selection
    budget: int | None
    turns: int | None
    scope: Scope
    route: Route
    model: Model

    # Gather, plan, render, archive
    materials: Sequence[Material] = ()
    plan: Plan | None = None
    sent: Body | None = None
    translated: Body | None = None
    """What LiteLLM made of `sent`, in the provider's own format."""
    entry: PendingRecord | None = None
    planning_ms: float | None = None

    # Send
    cache: str | None = None
    """The value of `X-Context-Cache`."""
    status: int | None = None
    first_byte_ms: float | None = None
    answer: Answer | None = None
    state: State = "open"
    listeners: list[Callable[[Answer], Awaitable[None]]] = field(default_factory=list)
    """Told of a successful answer just before the client gets its last bytes."""

    warnings: list[str] = field(default_factory=list)
    notes: dict[str, object] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    """Further headers for the response."""

    @property
    def mode_id(self) -> str:
        return self.selection.mode.id

    @property
    def offline(self) -> bool:
        return self.dry_run or self.selection.observe

    @property
    def rewrites(self) -> bool:
        """What goes upstream is the mode's to decide."""
        return self.selection.mode.rewrites and not self.offline

    @property
    def tokens_sent(self) -> int:
        if self.sent is None or self.plan is None:
            return 0
        return self.conversation.tokens if self.sent is self.request.body else self.plan.tokens

    @property
    def elapsed_ms(self) -> float:
        return round((time.perf_counter() - self.started) * 1000, 2)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Listeners refer back to the job, which would hold its body until the next collection."""
        try:
            yield
        finally:
            self.listeners.clear()

    def header(self, name: str) -> str:
        return self.inbound.headers.get(name, "").strip()

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def note(self, name: str, value: object) -> None:
        self.notes[name] = value

    def model_named(self, name: str | None) -> Model:
        return self.services.model_named(name) if name else self.model

    async def ask(
        self, purpose: str, instructions: str, text: str, max_output: int, model: str | None = None
    ) -> Answer:
        asked = self.model_named(model)
        return await self.services.ask(self, purpose, asked, instructions, text, max_output)

    async def forgotten(self) -> bool:
        return bool(self.scope.user) and await self.services.was_erased(self)

    def response_headers(self) -> dict[str, str]:
        headers = {
            "x-context-id": self.id,
            "x-context-mode": self.selection.label,
            "x-context-tokens-received": str(self.conversation.tokens),
            "x-context-tokens-sent": str(self.tokens_sent),
            **self.headers,
        }
        if self.cache:
            headers["x-context-cache"] = self.cache
        if self.warnings:
            # Escaping keeps line breaks and other scripts from breaking the header.
            joined = "; ".join(self.warnings).encode("unicode_escape").decode()
            headers["x-context-warning"] = joined[:_LONGEST_WARNING].strip()
        return headers
