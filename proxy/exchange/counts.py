"""The token-count endpoints. They count what would be sent, and store and archive nothing."""

import contextlib
import dataclasses

from msgspec.structs import replace

from proxy.core.protocols import Client
from proxy.exchange.headers import response_headers
from proxy.exchange.relay import pass_on
from proxy.exchange.send import Sender, call_for
from proxy.exchange.stages import Attempt, Parsed
from proxy.upstream.response import Canned

_NO_SUCH_ENDPOINT = (404, 405, 501)


def without_breakpoints(parsed: Parsed) -> Parsed:
    """The request for a count. Breakpoints change none, and bring settings that it may not have."""
    return replace(parsed, model=dataclasses.replace(parsed.model, breakpoint=None))


async def answer(attempt: Attempt, sender: Sender, client: Client) -> None:
    """Give the upstream's own count where it has one, and otherwise the proxy's."""
    parsed = attempt.parsed
    headers = response_headers(parsed, attempt)
    del headers["x-context-id"]
    call = call_for(attempt, parsed.dialect.count_path)
    with contextlib.closing(await sender.call(call, parsed)) as response:
        if response.status in _NO_SUCH_ENDPOINT:
            await pass_on(Canned(parsed.dialect.write_count(attempt.tokens)), client, headers)
        else:
            await pass_on(response, client, headers)
