"""A request at each stage of its way. Each value is frozen, and holds the one before it.

Inbound -> Parsed -> Gathered -> Attempt -> Result
"""

from collections.abc import Callable, Mapping, Sequence

import msgspec

from proxy.archive.record import State
from proxy.core.answer import Answer
from proxy.core.body import Body
from proxy.core.conversation import Conversation
from proxy.core.material import Material
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Counts, Dialect, Request
from proxy.core.redaction import Credential
from proxy.core.scope import Scope
from proxy.exchange.sessions import SessionTurn
from proxy.exchange.trace import Trace
from proxy.models.known import Deployment
from proxy.models.learning import SentPrompt
from proxy.modes.catalog import Selection
from proxy.upstream.routes import Caller, Route

StoredCounts = Callable[[Request, Model], Counts]
"""Gives the sizes that any worker has stored for a request's items. It blocks."""


class Inbound(msgspec.Struct, frozen=True):
    """A request as it arrives."""

    dialect: Dialect
    data: bytes
    headers: Mapping[str, str]
    """By lower-case name."""
    tenant: str
    query: str = ""
    url_mode: str = ""
    """The mode in a base URL of the form `/m/<mode>/v1`."""
    caller: Caller = "operator"
    path_prefix: str = ""
    """What stands before the dialect's path, such as Azure's `openai/deployments/NAME/`."""


class Parsed(msgspec.Struct, frozen=True, kw_only=True):
    """A request that has been read: what it says, whose it is, and where it is going."""

    id: str
    """That of its archive record."""
    inbound: Inbound
    request: Request
    conversation: Conversation
    credentials: Sequence[Credential]
    selection: Selection
    budget: int | None
    turns: int | None
    scope: Scope
    route: Route
    model: Model
    trace: Trace
    stored_counts: StoredCounts
    origin: str = "request"
    """`request`, `replay`, or the purpose of a call that the proxy makes for itself."""
    parent: str | None = None
    """The record that this one replays, retries or was made for."""
    dry_run: bool = False
    has_stale_thinking: bool = False
    """The upstream refused its signed thinking, so even an untouched prompt needs rendering."""

    @property
    def dialect(self) -> Dialect:
        return self.inbound.dialect

    @property
    def offline(self) -> bool:
        """Its plan will not be sent."""
        return self.dry_run or self.selection.observe

    @property
    def rewrites(self) -> bool:
        """What goes upstream is the mode's to decide."""
        return self.selection.mode.rewrites and not self.offline

    @property
    def deployment(self) -> Deployment:
        return Deployment(self.scope.tenant, self.route, self.model.name)


class Gathered(msgspec.Struct, frozen=True):
    """A request with all that the proxy holds for it. A session's history is part of `parsed`."""

    parsed: Parsed
    materials: Sequence[Material] = ()
    turn: SessionTurn | None = None
    """What to add to a kept session, once there is an answer."""


class Attempt(msgspec.Struct, frozen=True):
    """One prompt for a request. A retry is a new attempt, with a record of its own."""

    gathered: Gathered
    plan: Plan
    body: Body

    @property
    def parsed(self) -> Parsed:
        return self.gathered.parsed

    @property
    def is_rewritten(self) -> bool:
        return self.body is not self.parsed.request.body

    @property
    def tokens(self) -> int:
        return self.plan.tokens if self.is_rewritten else self.parsed.conversation.tokens

    def as_sent(self) -> SentPrompt:
        parsed, plan = self.parsed, self.plan
        if plan.changes_anything and not self.is_rewritten:  # it was only observed
            plan = Plan.untouched(parsed.conversation, parsed.model.tokenizer)
        return SentPrompt(parsed.request, parsed.model, plan, self.body.data)


class Result(msgspec.Struct, frozen=True):
    """How a request has ended, or as much of that as is known."""

    state: State = "open"
    status: int | None = None
    answer: Answer | None = None
    first_byte_ms: float | None = None


class Served(msgspec.Struct, frozen=True):
    """A request that has had its answer."""

    parsed: Parsed
    attempt: Attempt | None
    """None if the cache answered, or the request was refused."""
    state: State
    status: int | None
    answer: Answer

    @property
    def id(self) -> str:
        return self.parsed.id

    @property
    def tokens_sent(self) -> int:
        return self.attempt.tokens if self.attempt else 0

    @property
    def warnings(self) -> list[str]:
        return warnings_of(self.parsed, self.attempt)


def warnings_of(parsed: Parsed, attempt: Attempt | None) -> list[str]:
    """Those of the request and of its plan, each once."""
    return list(
        dict.fromkeys([*parsed.trace.warnings, *(attempt.plan.warnings if attempt else ())])
    )
