"""One call to a job's upstream, archived before it is made."""

import dataclasses
import secrets
from functools import partial

from proxy.core.answer import Answer
from proxy.core.body import Body
from proxy.core.errors import BadRequest
from proxy.core.threads import offload
from proxy.dialects import thinking, wire
from proxy.dialects.registry import CHAT, MESSAGES
from proxy.exchange.job import Job
from proxy.exchange.recording import Recorder
from proxy.models.table import ECHO
from proxy.upstream.echo import echo
from proxy.upstream.headers import credential_of
from proxy.upstream.response import Response, without_secret
from proxy.upstream.routes import Routes
from proxy.upstream.translation import Translator, untranslated
from proxy.upstream.transport import Transport


@dataclasses.dataclass(frozen=True, slots=True)
class Calls:
    routes: Routes
    transport: Transport
    translator: Translator
    recorder: Recorder

    def check(self, job: Job) -> None:
        """Refuse what the job's upstream cannot or may not be asked, before any work is done."""
        route, dialect = job.route, job.inbound.dialect
        if job.model.name == ECHO:
            return
        route.check_key()
        if route.options.provider and dialect is not CHAT:
            raise BadRequest(f"This model is served at /v1/{CHAT.path} only.", param="model")
        if dialect is MESSAGES:
            self.routes.check_serves_anthropic(route)

    async def make(self, job: Job) -> Response:
        assert job.sent is not None
        dialect, data = job.inbound.dialect, job.sent.data
        if job.route.options.provider and job.model.name != ECHO:
            return await self._translated(job, data)
        await self.recorder.commit(job)
        if job.model.name == ECHO:
            return await offload(len(data), lambda: echo(dialect, data, job.model))
        return await self.post(job, dialect.path)

    async def post(self, job: Job, path: str) -> Response:
        assert job.sent is not None
        inbound, route = job.inbound, job.route
        headers, query = route.signed(inbound.headers, inbound.query, inbound.caller)
        own_headers = {"content-type": "application/json"}
        if job.origin not in ("request", "replay"):
            own_headers["x-context-purpose"] = job.origin
        if inbound.dialect is MESSAGES and (job.sent is not job.request.body or job.parent):
            own_headers |= thinking.beta_header(job.sent, headers)
        if job.parent and job.origin == "request":
            # This is a retry with another body, which the upstream must not take for a repeat.
            headers = {name: value for name, value in headers.items() if "idempotency" not in name}
        response = await self.transport.send(
            route, path, headers, job.sent.data, query=query, own_headers=own_headers
        )
        if response.status == 401 and not credential_of(headers) and not route.is_home:
            job.warn("no key was sent to this upstream; give its route `key_env` or `caller_key`")
        if route.key or inbound.caller == "operator":
            return await without_secret(response, credential_of(headers))
        return response

    async def _translated(self, job: Job, data: bytes) -> Response:
        inbound = job.inbound
        headers, _ = job.route.signed(inbound.headers, "", inbound.caller)
        fields = await offload(len(data) // 10, partial(wire.load_object, data))
        if left_out := untranslated(fields):
            job.warn(f"not translated for this provider: {', '.join(left_out)[:200]}")

        async def archive(body: Body) -> None:
            if job.entry:
                self.supersede(job, as_sent(job), None, Answer(b"", "error", error="sent again"))
            job.translated = body
            await self.recorder.commit(job)

        return await self.translator.send(job.route, credential_of(headers), fields, archive)

    def supersede(self, job: Job, attempt: Job, status: int | None, answer: Answer) -> None:
        """Close the record of an attempt that failed. The job goes on under a new one."""
        attempt.state, attempt.status, attempt.answer = "failed", status, answer
        job.id, job.parent = secrets.token_hex(8), job.parent or attempt.id
        job.entry = job.translated = None
        attempt.note("retried_as", job.id)
        job.note("retry_of", attempt.id)
        self.recorder.close(attempt)


def as_sent(job: Job) -> Job:
    """A copy that keeps what was sent, while the job itself is planned again."""
    return dataclasses.replace(job, warnings=list(job.warnings), notes=dict(job.notes))
