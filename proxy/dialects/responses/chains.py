"""The names by which a request goes on from a history that only the provider holds."""

import re

import msgspec

from proxy.dialects import wire

_NAMED = re.compile(
    rb'"(?:previous_response_id|conversation)"\s*:\s*(?:\{\s*"id"\s*:\s*)?"([^"]+)"'
)


class _Response(msgspec.Struct):
    object: str = ""
    id: str = ""


_read_response = msgspec.json.Decoder(_Response).decode


def history_named_in(request: bytes) -> bytes:
    """The response or conversation that some of a request's text names, if any."""
    return found[1] if (found := _NAMED.search(request)) else b""


def name_given_by(response: bytes) -> bytes:
    """The name by which a later request can go on from this response, if it can."""
    read = wire.load(response, _read_response)
    return read.id.encode() if read and read.object == "response" else b""
