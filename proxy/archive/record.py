"""What is kept of one request. The command line, the web page and replay all read these."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec

from proxy.core.body import Body
from proxy.core.material import Material
from proxy.core.model import Learned
from proxy.core.plan import Decision
from proxy.core.redaction import Credential, without_credentials
from proxy.core.scope import Scope

State = Literal[
    "open", "complete", "unsaved", "failed", "cut", "abandoned", "refused", "interrupted"
]
"""`open` until the outcome is known; `unsaved` when it was answered, but a fact or a session's turn
could not be stored; `failed` for an upstream's error or silence; `cut` when its answer broke off;
`abandoned` when the client hung up; `refused` when nothing was sent; `interrupted` when the proxy
stopped first."""


class Record(msgspec.Struct, kw_only=True, gc=False):
    """A request's figures, with no prompt text. Fields are the columns of `records`."""

    id: str
    created: float
    tenant: str
    user: str
    session: str
    task: str
    dialect: str
    mode: str
    model: str
    upstream: str
    origin: str
    """`request`, `replay`, or the purpose of a call that the proxy made, such as `summary`."""
    parent: str | None
    """The record that this one replays, or was made for."""
    tokens_received: int
    tokens_sent: int
    """These two are the proxy's counts. `input_tokens` and the like are the provider's."""
    thread: int = 0
    tokens_moving: int = 0
    """See archive/threads.py."""
    footprint: bytes | None = None
    """See archive/prefixes.py."""
    state: State = "open"
    status: int | None = None
    cache: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_long_write_tokens: int | None = None
    """The part of the writes that is kept longer than usual, if the provider says."""
    planning_ms: float | None = None
    first_byte_ms: float | None = None
    total_ms: float | None = None
    """While it is open, the time so far."""

    @property
    def scope(self) -> Scope:
        return Scope(self.tenant, self.user, self.session, self.task)

    def as_row(self) -> dict[str, object]:
        """The fields that mean something outside the archive."""
        row = msgspec.structs.asdict(self)
        del row["footprint"]
        return row


COLUMNS = Record.__struct_fields__
MEANINGFUL_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")


class Inputs(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the plan went by, besides the request and the materials."""

    mode: msgspec.Raw
    """The resolved mode."""
    budget: int | None
    turns: int | None
    window: int
    tokenizer: str
    headers: Mapping[str, str]
    """The few that change what a request means, such as an API version."""
    path_prefix: str = ""
    """What stood before the dialect's path, such as Azure's deployment."""
    query: str = ""
    """Without any key."""
    key_place: str = ""
    """Where the key was, if not in `Authorization`."""
    masked: tuple[str, ...] = ()
    """The credentials that were sent, and that the stored request and prompt lack."""
    learned: Learned | None = None


class Prompt(msgspec.Struct, frozen=True):
    """The text that is committed before a request is forwarded."""

    question: str
    """The start of the newest user message, for listings."""
    received: Body
    sent: Body | None
    """None when the request was refused, or answered from the cache."""
    plan: Sequence[Decision]
    inputs: Inputs
    materials: Sequence[Material]
    translated: Body | None = None
    """What went out, when `sent` was translated into a provider's own format."""

    def without(self, credentials: Sequence[Credential]) -> Prompt:
        """The same with these credentials masked."""
        received = without_credentials(self.received, credentials)
        sent: Body | None = received
        if self.sent is not self.received:
            sent = self.sent and without_credentials(self.sent, credentials)
        return msgspec.structs.replace(self, received=received, sent=sent)


class Outcome(msgspec.Struct, frozen=True):
    """The text that is added when a request ends."""

    answer: str = ""
    error: str = ""
    warnings: Sequence[str] = ()
    notes: Mapping[str, Any] = {}
    body: bytes = b""
