"""The way of every request: parse, gather, plan, render, archive, send."""

import dataclasses

from proxy.core.answer import Answer
from proxy.core.errors import ProxyError
from proxy.core.model import Model
from proxy.core.protocols import Client
from proxy.exchange.inbound import Inbound
from proxy.exchange.job import Job
from proxy.exchange.parsing import Parser
from proxy.exchange.planning import Planner
from proxy.exchange.recording import Recorder
from proxy.exchange.relay import Discard
from proxy.exchange.sending import Sender


@dataclasses.dataclass(frozen=True, slots=True)
class Exchange:
    parser: Parser
    planner: Planner
    recorder: Recorder
    sender: Sender

    async def handle(self, inbound: Inbound, client: Client) -> Job:
        """Serve one request. A `ProxyError` is for the caller to put into words."""
        job = await self.parse(inbound)
        with self.recorder.recording(job):
            await self.planner.gather(job)
            await self.forward(job, client)
        return job

    async def parse(self, inbound: Inbound) -> Job:
        return await self.parser.parse(inbound, self)

    async def forward(self, job: Job, client: Client) -> None:
        await self.planner.plan(job)
        await self.recorder.commit(job)
        await self.sender.send(job, client)

    async def complete(self, job: Job) -> Answer:
        """Run a job that no client waits for. A failure comes back as an error answer."""
        try:
            with self.recorder.recording(job):
                await self.forward(job, Discard())
        except ProxyError as error:
            return Answer(b"", "error", error=str(error))
        assert job.answer is not None
        return job.answer

    async def ask(self, cause: Job, purpose: str, data: bytes) -> Answer:
        """Make a call of the proxy's own, with the key of the request that needs it."""
        headers = {
            name: value
            for name, value in cause.inbound.headers.items()
            # With the caller's idempotency key, an upstream could take this call for theirs.
            if not name.startswith("x-context-") and "idempotency" not in name
        }
        inbound = dataclasses.replace(cause.inbound, data=data, headers=headers, url_mode="full")
        job = await self.parse(inbound)
        job.origin, job.parent, job.scope = purpose, cause.id, cause.scope
        if job.model.name == cause.model.name:
            job.route = cause.route
        return await self.complete(job)

    def model_named(self, name: str) -> Model:
        return self.parser.models.named(name)
