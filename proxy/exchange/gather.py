"""Gather: what the proxy holds for a request. The same sources later learn from its answer."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from proxy.core.answer import Answer
from proxy.core.errors import TooLarge
from proxy.core.material import Material
from proxy.exchange.active_modes import ActiveModes
from proxy.exchange.context import Context, Services
from proxy.exchange.identity import scope_name
from proxy.exchange.parse import split, with_request
from proxy.exchange.sessions import SessionTurn
from proxy.exchange.stages import Gathered, Parsed
from proxy.modes.suggestions import suggest
from proxy.sources.histories import Histories, Thread
from proxy.stores.deadline import in_time

Learner = Callable[[Answer], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Gatherer:
    """Collects a session's history, and what the mode's sources have."""

    modes: ActiveModes
    histories: Histories
    largest_body: int

    async def gather(self, parsed: Parsed, services: Services) -> Gathered:
        mode = parsed.selection.mode
        turn = _session_turn(parsed)
        if turn or mode.sources:
            await services.backlog.caught_up(parsed.scope.prefix)
        if turn:
            parsed = await self._restore(parsed, turn)
        better = suggest(self.modes.suggestions, parsed.conversation)
        if better and better != mode.id:
            parsed.trace.headers["x-context-suggested-mode"] = better
        materials: list[Material] = []
        for name in mode.sources:
            materials += await self.offered(parsed, name, services)
        return Gathered(parsed, materials, turn)

    async def offered(self, parsed: Parsed, source: str, services: Services) -> Sequence[Material]:
        return await self.modes.sources[source].gather(Context(parsed, services))

    def learners(self, gathered: Gathered, services: Services) -> Iterator[Learner]:
        """Those that take note of the answer."""
        parsed = gathered.parsed
        if parsed.offline:
            return
        context = Context(parsed, services)
        if gathered.turn:
            yield partial(self._keep_turn, gathered.turn, parsed, context)
        for name in parsed.selection.mode.sources:
            yield partial(self.modes.sources[name].learn, context)

    async def _restore(self, parsed: Parsed, turn: SessionTurn) -> Parsed:
        """The request as if its client had sent the whole conversation."""
        items = await in_time(turn.whole_history, self.histories)
        if not items:
            return parsed
        data = parsed.dialect.with_items(parsed.request, items)
        if len(data) > self.largest_body:
            raise TooLarge("The history of this session is over the limit (max_body_mb).")
        parsed.trace.notes["restored_messages"] = len(items) - len(turn.items)
        return await with_request(parsed, await split(parsed.dialect, data))

    async def _keep_turn(
        self, turn: SessionTurn, parsed: Parsed, context: Context, answer: Answer
    ) -> None:
        write = partial(turn.keep, self.histories, parsed.dialect, answer)
        await context.store("the session's turn", write)


def _session_turn(parsed: Parsed) -> SessionTurn | None:
    mode = parsed.selection.mode
    if mode.retention == "request" or parsed.selection.observe or not parsed.request.items:
        return None
    # A client that names its session in a header of its own keeps the history itself.
    if not scope_name("session", parsed.inbound.headers):
        parsed.trace.warn("this mode keeps history only for requests with an X-Context-Session")
        return None
    thread = Thread(parsed.scope, mode.id, parsed.dialect.name)
    lifetime = mode.lifetime if mode.retention == "session" else None
    return SessionTurn.of(thread, parsed.request.items, parsed.conversation, lifetime)
