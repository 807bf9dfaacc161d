"""The way of every request: parse, gather, plan, render, archive, send."""

import dataclasses

from proxy.core.answer import Answer
from proxy.core.errors import ProxyError
from proxy.core.model import Model
from proxy.core.protocols import Client
from proxy.exchange.caching import Caching
from proxy.exchange.inbound import Inbound
from proxy.exchange.job import Job
from proxy.exchange.parsing import Parser
from proxy.exchange.planning import Planner
from proxy.exchange.recording import Recorder
from proxy.exchange.sending.calls import Calls
from proxy.exchange.sending.relay import Discard, relay
from proxy.exchange.sending.retries import Retries
from proxy.exchange.sending.usage import relay_and_learn
from proxy.exchange.sending.windows import Windows
from proxy.exchange.sessions import Sessions


@dataclasses.dataclass(frozen=True, slots=True)
class Exchange:
    parser: Parser
    sessions: Sessions
    planner: Planner
    caching: Caching
    windows: Windows
    calls: Calls
    retries: Retries
    recorder: Recorder

    async def handle(self, inbound: Inbound, client: Client) -> Job:
        """Serve one request. A `ProxyError` is for the caller to put into words."""
        job = await self.parse(inbound)
        with self.recorder.recording(job), job.listening():
            await self.gather(job)
            async with self.caching.consult(job) as hit:
                await (relay(job, hit, client) if hit else self.forward(job, client))
        return job

    async def forward(self, job: Job, client: Client) -> None:
        await self.prepare(job)
        await self.planner.plan(job)  # and render
        response = await self.calls.make(job)  # archive, then send
        response = await self.retries.past_refusals(job, response)
        await relay_and_learn(job, response, client, self.windows)

    async def parse(self, inbound: Inbound) -> Job:
        return await self.parser.parse(inbound, self)

    async def gather(self, job: Job) -> None:
        """What the proxy holds for this request: a session's history, and the mode's sources."""
        await self.sessions.restore(job)
        await self.planner.gather(job)

    async def prepare(self, job: Job) -> None:
        """Check that the upstream can be asked, and find its real window."""
        self.calls.check(job)
        if job.selection.mode.rewrites:
            await self.windows.update(job)

    async def complete(self, job: Job) -> Answer:
        """Run a job that no client waits for. A failure comes back as an error answer."""
        try:
            with self.recorder.recording(job):
                await self.forward(job, Discard())
        except ProxyError as error:
            return Answer(b"", "error", error=str(error))
        assert job.answer is not None
        return job.answer

    async def ask(
        self, cause: Job, purpose: str, model: Model, instructions: str, text: str, limit: int
    ) -> Answer:
        """Make a call of the proxy's own, on behalf of the request that needs it."""
        try:
            job = await self.parse(self.parser.side_call(cause, model, instructions, text, limit))
        except ProxyError as error:
            return Answer(b"", "error", error=str(error))
        job.origin, job.parent, job.scope = purpose, cause.id, cause.scope
        job.route = self.parser.side_route(cause, model)
        answer = await self.complete(job)
        # Whoever asked would store the answer, after the rest of this user's data has gone.
        return (
            Answer(b"", "refusal", error="its user was erased") if await job.forgotten() else answer
        )

    async def was_erased(self, job: Job) -> bool:
        return await self.recorder.was_erased(job)

    def model_named(self, name: str) -> Model:
        return self.parser.models.named(name)
