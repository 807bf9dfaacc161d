"""Send: the archived bytes go to the job's upstream, and its response to the client."""

from proxy.core.protocols import Client
from proxy.exchange.job import Job
from proxy.exchange.offload import offload
from proxy.exchange.relay import relay
from proxy.upstream.echo import echo
from proxy.upstream.models import ECHO
from proxy.upstream.response import Response
from proxy.upstream.transport import Transport


class Sender:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def send(self, job: Job, client: Client) -> None:
        await relay(job, await self._call(job), client)

    async def _call(self, job: Job) -> Response:
        assert job.sent is not None
        inbound, data = job.inbound, job.sent.data
        if job.model.name == ECHO:
            return await offload(len(data), lambda: echo(inbound.dialect, data, job.model))
        own_headers = {"content-type": "application/json"}
        if job.origin not in ("request", "replay"):
            own_headers["x-context-purpose"] = job.origin
        return await self._transport.send(
            job.route,
            inbound.dialect.path,
            inbound.headers,
            data,
            query=inbound.query,
            own_headers=own_headers,
        )
