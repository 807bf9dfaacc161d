"""Send: one attempt's call to its upstream, and what the response teaches about the model."""

import dataclasses
from functools import partial
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from proxy.core.answer import Answer
from proxy.core.threads import offload
from proxy.dialects import thinking
from proxy.exchange.parse import new_id, with_model
from proxy.exchange.stages import Attempt, Parsed
from proxy.models import learning
from proxy.models.known import KnownModels
from proxy.models.table import with_room_for
from proxy.upstream.headers import key_in
from proxy.upstream.response import Response, peek, without_secret
from proxy.upstream.transport import Call, CallObserver, Transport

_log = structlog.get_logger()
# Early builds of llama.cpp report an overflow with 500.
_REFUSALS = (400, 413, 422, 500)


class Refusal(NamedTuple):
    """An error that another prompt might cure."""

    status: int
    body: bytes


class Reply(NamedTuple):
    """A response, with its answer if all of that has been read already."""

    response: Response
    answer: Answer | None = None
    refusal: Refusal | None = None


@dataclasses.dataclass(frozen=True, slots=True)
class Sender:
    """Calls upstreams, and keeps what is known of their models up to date."""

    transport: Transport
    known_models: KnownModels

    async def prepare(self, parsed: Parsed) -> Parsed:
        """Check that the upstream can be asked, and give the request its model's real window."""
        self.transport.check(parsed.route, parsed.dialect)
        if not parsed.selection.mode.rewrites:
            return parsed
        headers, _ = parsed.route.signed(parsed.inbound.headers, "", parsed.inbound.caller)
        model = await self.known_models.refreshed(parsed.deployment, headers)
        return await with_model(parsed, with_room_for(model, parsed.request.max_output))

    async def send(self, attempt: Attempt, observer: CallObserver) -> Reply:
        parsed = attempt.parsed
        call = replace(
            call_for(attempt, parsed.dialect.path), dialect=parsed.dialect, observer=observer
        )
        response = await self.call(call, parsed)
        is_refusal = response.status in _REFUSALS and parsed.rewrites
        # A plain answer comes all at once, so its usage can still put a warning in its headers.
        is_telling = _is_telling(attempt, response) and not response.is_stream
        if not (is_refusal or is_telling):
            return Reply(response)
        peeked, answer = await peek(response), None
        if peeked.is_whole:
            read = partial(parsed.dialect.answer, peeked.start)
            answer = await offload(len(peeked.start) // 10, read)
        if answer and is_telling:
            await self._review(attempt, answer)
        refusal = Refusal(peeked.status, peeked.start) if is_refusal and peeked.is_whole else None
        return Reply(peeked, answer, refusal)

    async def call(self, call: Call, parsed: Parsed) -> Response:
        response = await self.transport.send(call)
        if response.status < 400:
            return response
        route, key = call.route, key_in(call.headers)
        if response.status == 401 and not key and not route.is_home:
            parsed.trace.warn(
                "no key was sent to this upstream; give its route `key_env` or `caller_key`"
            )
        is_ours = route.key or parsed.inbound.caller == "operator"
        return await without_secret(response, key) if is_ours else response

    async def remedy(self, attempt: Attempt, refusal: Refusal, retries: int) -> Parsed | None:
        """The request as it should be tried again, if the refusal shows what would pass."""
        parsed, sent = attempt.parsed, attempt.as_sent()
        retry = replace(parsed, id=new_id(), parent=parsed.parent or parsed.id)
        if thinking.MISMATCH.encode() in refusal.body:
            model = dataclasses.replace(parsed.model, binds_thinking=True)
            return replace(retry, model=model, has_stale_thinking=True)
        if overflow := await learning.overflow_in(refusal.body, sent, refusal.status):
            learned = await self.known_models.learn_overflow(
                parsed.deployment, sent, overflow, retries
            )
            parsed.trace.notes["learned"] = learned.corrections
            return await with_model(retry, with_room_for(learned.model, parsed.request.max_output))
        return None

    async def learn(self, attempt: Attempt, reply: Reply, answer: Answer) -> None:
        """Go by an answer that has been relayed, unless that was done as it arrived."""
        if reply.answer is None and _is_telling(attempt, reply.response):
            await self._review(attempt, answer)

    async def _review(self, attempt: Attempt, answer: Answer) -> None:
        """Compare the upstream's count of a prompt with the proxy's."""
        parsed, sent = attempt.parsed, attempt.as_sent()
        if learning.is_short(sent, answer):
            check = partial(learning.truncation, sent, answer)
            if warning := await offload(len(sent.data) // 20, check):
                parsed.trace.warn(warning)
                _log.warning("truncated upstream", id=parsed.id, model=parsed.model.name[:200])
                return
        if parsed.rewrites:
            corrections = await self.known_models.learn_answer(parsed.deployment, sent, answer)
            if corrections:
                parsed.trace.notes["learned"] = corrections


def call_for(attempt: Attempt, path: str) -> Call:
    """The call that takes this prompt to a path of its upstream."""
    parsed = attempt.parsed
    inbound = parsed.inbound
    headers, query = parsed.route.signed(inbound.headers, inbound.query, inbound.caller)
    own = {"content-type": "application/json"}
    if parsed.origin not in ("request", "replay"):
        own["x-context-purpose"] = parsed.origin
    if attempt.is_rewritten or parsed.parent:
        own |= parsed.dialect.headers_for(attempt.body, headers)
    if parsed.parent:
        # This is another body than the caller's, and the upstream must not take it for a repeat.
        headers = {name: value for name, value in headers.items() if "idempotency" not in name}
    path = inbound.path_prefix + path
    return Call(parsed.route, path, headers, attempt.body.data, query=query, own_headers=own)


def _is_telling(attempt: Attempt, response: Response) -> bool:
    return response.status < 300 and attempt.tokens >= learning.TELLING_SIZE
