"""The seams between the layers."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import Protocol

import msgspec

from proxy.core.answer import Answer, Usage
from proxy.core.body import Body, Item
from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest, ProxyError
from proxy.core.material import Material
from proxy.core.model import Caching, Model
from proxy.core.plan import Need, Plan
from proxy.core.redaction import Credential
from proxy.core.scope import Scope
from proxy.core.threads import Work


class Request(msgspec.Struct, frozen=True):
    """A request body, split but not yet read."""

    body: Body
    fields: Mapping[str, msgspec.Raw]
    """Every top-level field, in the caller's order and spelling."""
    items: Sequence[Item]
    """The entries of its message list."""
    digests: Sequence[bytes]
    model: str
    stream: bool
    user: str
    max_output: int | None
    fault: BadRequest | None = None
    """A field of a shape that is not known here. Only a mode that rewrites refuses it."""


TextPath = tuple[str | int, ...]
"""The names and positions that lead to a text in a decoded item."""
Places = tuple[TextPath, ...]
"""Where each of a message's parts stands."""


class Counted(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What another worker need not work out again of one piece of an item. It holds no text."""

    tokens: int
    overhead: int
    in_pictures: int
    outline: tuple[str, str, bytes, tuple[int, ...], Places] | None = None
    """Its kind, form, digest, blocks and places, where those are all that there is to it."""


Counts = dict[bytes, list[Counted]]
"""By an item's digest, for each of its pieces."""


class Reading(msgspec.Struct, frozen=True):
    """What a request's messages and tools turned out to hold."""

    conversation: Conversation
    credentials: Sequence[Credential]
    fault: BadRequest | None
    """The first thing that could not be read, and was counted as plain JSON."""


class Dialect(Protocol):
    """An API format."""

    name: str
    vendor: str
    """Whose format it is: `openai` or `anthropic`."""
    path: str
    """Where it is served, below `/v1/`."""
    count_path: str
    list_field: str
    """The field that holds the messages."""
    stream_end: re.Pattern[bytes]
    """Matches the start of a stream's last event, from the line break before it."""

    # Requests. `parse` and `read` do the work of `parsing` and `reading` at once.

    def parsing(self, data: bytes) -> Work[Request]: ...

    def reading(
        self, request: Request, model: Model, stored: Callable[[], Counts] = dict
    ) -> Work[Reading]:
        """`stored` gives sizes from elsewhere. It is called only in work fit for a thread."""

    def counts_in(self, request: Request, conversation: Conversation) -> Counts:
        """The sizes in a request that has been read."""

    def parse(self, data: bytes) -> Request: ...

    def read(self, request: Request, model: Model) -> Conversation: ...

    def hidden_by(self, request: Request) -> str:
        """The field, if any, that stands for a history which only the provider holds."""

    def caching(self, request: Request, model: Model) -> Caching:
        """How the provider will come to cache this request's prefix."""

    def render(self, request: Request, plan: Plan, model: Model) -> Body:
        """Apply a plan to the original JSON, leaving all that it does not mention as it was."""

    def headers_for(self, body: Body, given: Mapping[str, str]) -> dict[str, str]:
        """The headers that a body of the proxy's making needs, beyond those given."""

    def with_items(self, request: Request, items: Sequence[Item]) -> bytes:
        """The request with another message list."""

    def output_limit_fields(self, model: Model, like: Request | None) -> Sequence[str]:
        """The names of the output limit, the likeliest first. `like` is a request to this model."""

    def write_request(self, model: str, instructions: str, text: str, **fields: object) -> bytes:
        """A single-turn request of the proxy's own."""

    # Responses.

    def reply_items(self, answer: Answer) -> list[bytes]:
        """An answer as the items that a client would add to its list."""

    def answer(self, body: bytes) -> Answer:
        """Read a response. This never raises: a body that makes no sense is an error answer."""

    def assemble(self, stream: bytes) -> Answer:
        """Read a streamed response, or as much of it as came."""

    def stream(self, body: bytes, request: Request) -> bytes:
        """Write a whole response as the events of a stream."""

    def write_response(self, model: str, text: str, usage: Usage) -> bytes: ...

    def write_count(self, tokens: int) -> bytes: ...

    def write_error(self, error: ProxyError) -> bytes: ...

    def write_stream_error(self, error: ProxyError) -> bytes: ...


class Client(Protocol):
    """Where a response goes."""

    async def start(self, status: int, headers: Sequence[tuple[str, str]]) -> None: ...

    async def write(self, chunk: bytes) -> None: ...


class RequestContext(Protocol):
    """What a source, a supplier or the cache may know of the request that it serves."""

    @property
    def id(self) -> str:
        """The id of its archive record."""

    @property
    def scope(self) -> Scope: ...

    @property
    def mode_id(self) -> str: ...

    @property
    def model(self) -> Model: ...

    @property
    def conversation(self) -> Conversation: ...

    @property
    def offline(self) -> bool:
        """The plan will not be sent (a dry run, or `observe`): use only what is stored."""

    @property
    def keeps_text(self) -> bool:
        """False if the caller asked to have the request's text kept out of the archive."""

    def header(self, name: str) -> str:
        """A request header by its lower-case name, or "" without it."""

    def warn(self, warning: str) -> None:
        """Tell the caller, in `X-Context-Warning`, and the archive."""

    def note(self, name: str, value: object) -> None:
        """Keep a JSON value with the request's record."""

    async def forgotten(self) -> bool:
        """Its user was erased while it ran, so nothing of it may be stored."""

    async def store(self, what: str, write: Callable[[], object]) -> None:
        """Write to the database, now or as soon as it is back. `what` names it in a warning."""

    def in_background(self, what: str, job: Callable[[RequestContext], Awaitable[None]]) -> None:
        """Go on working after the answer, in turn with the user's other jobs."""

    def model_named(self, name: str | None) -> Model:
        """Another model, or with None the request's own."""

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
        """Call a model for the proxy's own use. A failure comes back as an error answer."""


class Source(Protocol):
    """Holds context for the modes that list it."""

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        """What it has for this request. Gathering changes no state."""

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        """Take note of an exchange. The caller gets the end of the answer once this returns."""


class Supplier(Protocol):
    """Fetches one kind of need."""

    async def supply(self, need: Need, context: RequestContext) -> object | None:
        """The value that the step finds under the need's key, or None if there is none now."""


class KeyValueStore(Protocol):
    """Disposable bytes, shared by all workers. Calls block; a broken store acts as an empty one.

    Lifetimes are in seconds.
    """

    def get(self, key: str) -> bytes | None: ...

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    def put(self, key: str, value: bytes, lifetime: float | None = None) -> None: ...

    def put_many(self, values: Mapping[str, bytes], lifetime: float | None = None) -> None: ...

    def add(self, key: str, value: bytes, lifetime: float | None = None) -> bool:
        """Write once. False means that the key is taken, so this also serves as a lock."""

    def delete(self, key: str) -> None: ...

    def keys(self, prefix: str = "") -> Iterator[str]:
        """A slow walk, for commands and never for requests."""

    def close(self) -> None: ...
