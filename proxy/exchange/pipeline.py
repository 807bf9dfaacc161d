"""The way of every request: parse, gather, plan, render, archive, send."""

from collections.abc import Sequence

from msgspec.structs import replace

from proxy.core.errors import ProxyError
from proxy.core.material import Material
from proxy.core.model import Model
from proxy.core.protocols import Client
from proxy.exchange import counts
from proxy.exchange.background import Background
from proxy.exchange.caching import Caching
from proxy.exchange.context import Services
from proxy.exchange.gather import Gatherer, Learner
from proxy.exchange.headers import response_headers
from proxy.exchange.parse import Parser
from proxy.exchange.plan import Planner, render
from proxy.exchange.record import Recorder, Recording
from proxy.exchange.relay import Discard, Relay
from proxy.exchange.send import Reply, Sender
from proxy.exchange.side_calls import SideCalls
from proxy.exchange.stages import Attempt, Gathered, Inbound, Parsed, Result, Served
from proxy.models.table import Models
from proxy.stores.backlog import Backlog
from proxy.stores.database import Database

_MOST_RETRIES = 2


class Exchange:
    """Serves requests. Each stage is a module beside this one, and `stages.py` has its value."""

    def __init__(
        self,
        *,
        parser: Parser,
        gatherer: Gatherer,
        caching: Caching,
        planner: Planner,
        recorder: Recorder,
        sender: Sender,
        models: Models,
        database: Database,
        backlog: Backlog,
        background: Background,
    ) -> None:
        self._parser, self._gatherer, self._caching = parser, gatherer, caching
        self._planner, self._recorder, self._sender = planner, recorder, sender
        ask = SideCalls(parser, self.complete).ask
        self._services = Services(models, database, backlog, background, ask)

    async def handle(self, inbound: Inbound, client: Client) -> Served:
        """Serve one request. A `ProxyError` is for the caller to put into words."""
        parsed = await self._parser.parse(inbound)
        with self._recorder.recording(parsed) as recording:
            gathered = await self._gatherer.gather(parsed, self._services)
            recording.gathered(gathered)
            async with self._caching.consult(gathered, self._services) as lookup:
                if lookup.hit:
                    attempt, reply = None, Reply(lookup.hit)
                else:
                    attempt, reply = await self._forward(gathered, recording)
                    gathered = attempt.gathered
                learners = [
                    *self._gatherer.learners(gathered, self._services),
                    *lookup.learners(attempt),
                ]
                await self._relay(gathered.parsed, attempt, reply, recording, client, learners)
        return recording.served()

    async def _forward(self, gathered: Gathered, recording: Recording) -> tuple[Attempt, Reply]:
        """Send a prompt, and another for as long as a refusal shows what would pass."""
        attempt = await self._attempt(gathered, await self._sender.prepare(gathered.parsed))
        retries = 0
        while True:
            await recording.archive(attempt)
            reply = await self._sender.send(attempt, recording)
            if not reply.refusal or retries == _MOST_RETRIES:
                return attempt, reply
            remedied = await self._sender.remedy(attempt, reply.refusal, retries)
            retry = await self._attempt(gathered, remedied) if remedied else None
            if retry is None or retry.body.data == attempt.body.data:
                return attempt, reply
            recording.supersede(Result("failed", reply.response.status, reply.answer), retry.parsed)
            attempt, retries = retry, retries + 1

    async def _attempt(self, gathered: Gathered, parsed: Parsed) -> Attempt:
        gathered = replace(gathered, parsed=parsed)
        plan = await self._planner.plan(gathered, self._services)
        return Attempt(gathered, plan, await render(parsed, plan))

    async def _relay(
        self,
        parsed: Parsed,
        attempt: Attempt | None,
        reply: Reply,
        recording: Recording,
        client: Client,
        learners: Sequence[Learner] = (),
    ) -> None:
        relay = Relay(parsed, reply, recording.progress, learners)
        answer = await relay.run(client, response_headers(parsed, attempt))
        if attempt and answer:
            await self._sender.learn(attempt, reply, answer)

    # The same stages for callers that need only some of them: replay, counting and side calls.

    async def parse(self, inbound: Inbound) -> Parsed:
        return await self._parser.parse(inbound)

    async def model_for(self, parsed: Parsed) -> Model:
        """The request's model, with the window that its server reports."""
        return (await self._sender.prepare(parsed)).model

    async def offered(self, parsed: Parsed, source: str) -> Sequence[Material]:
        """What one source has for a request."""
        return await self._gatherer.offered(parsed, source, self._services)

    async def preview(self, gathered: Gathered) -> Attempt:
        """What would be sent. No model is called, and nothing is stored."""
        return await self._attempt(gathered, replace(gathered.parsed, dry_run=True))

    async def complete(self, gathered: Gathered) -> Served:
        """Send a request that no client waits for. A failure comes back as an error answer."""
        recording = self._recorder.recording(gathered.parsed)
        try:
            with recording:
                recording.gathered(gathered)
                attempt, reply = await self._forward(gathered, recording)
                await self._relay(attempt.parsed, attempt, reply, recording, Discard())
        except ProxyError as error:
            return recording.served(str(error))
        return recording.served()

    async def count(self, inbound: Inbound, client: Client) -> None:
        """Serve a token-count endpoint, for the prompt that would be sent."""
        parsed = replace(await self._parser.parse(inbound), dry_run=True)
        gathered = await self._gatherer.gather(parsed, self._services)
        prepared = await self._sender.prepare(gathered.parsed)
        attempt = await self._attempt(gathered, counts.without_breakpoints(prepared))
        await counts.answer(attempt, self._sender, client)
