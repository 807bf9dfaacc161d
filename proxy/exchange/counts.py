"""The token-count endpoints. They count what would be sent, and store and archive nothing."""

import contextlib
import dataclasses

import msgspec

from proxy.core.protocols import Client, Dialect
from proxy.dialects.registry import CHAT, MESSAGES, RESPONSES
from proxy.exchange.inbound import Inbound
from proxy.exchange.pipeline import Exchange
from proxy.exchange.sending.relay import pass_on
from proxy.models.table import ECHO
from proxy.upstream.response import Canned

COUNT_PATHS: dict[str, Dialect] = {
    "messages/count_tokens": MESSAGES,
    "responses/input_tokens": RESPONSES,
    "chat/completions/input_tokens": CHAT,
}
_NO_SUCH_ENDPOINT = (404, 405, 501)


async def count(exchange: Exchange, inbound: Inbound, path: str, client: Client) -> None:
    """The upstream's own count where it gives one, and otherwise the proxy's."""
    job = await exchange.parse(inbound)
    job.dry_run = True
    await exchange.gather(job)
    await exchange.prepare(job)
    # Breakpoints change no count, and these endpoints do not take all of their settings.
    job.model = dataclasses.replace(job.model, breakpoint=None)
    await exchange.planner.plan(job)
    headers = job.response_headers()
    del headers["x-context-id"]

    if job.model.name != ECHO and not job.route.options.provider:
        with contextlib.closing(await exchange.calls.post(job, path)) as response:
            if response.status not in _NO_SUCH_ENDPOINT:
                await pass_on(response, client, headers)
                return
    label = {} if inbound.dialect is MESSAGES else {"object": "response.input_tokens"}
    estimate = msgspec.json.encode({**label, "input_tokens": job.tokens_sent})
    await pass_on(Canned(estimate), client, headers)
