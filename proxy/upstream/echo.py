"""The built-in `echo` model, which describes the prompt that it is given."""

from collections.abc import Callable
from functools import partial

import msgspec

from proxy.core.answer import Usage
from proxy.core.conversation import Message
from proxy.core.model import ECHO, Model
from proxy.core.protocols import Dialect
from proxy.core.threads import offload
from proxy.upstream.response import Canned, Response, not_served
from proxy.upstream.routes import Route
from proxy.upstream.transport import Call

_LISTED_AT_EACH_END = 6
_PREVIEW = 100
_LONG_PREVIEW = 800
"""For the first and the newest message, which is where a mode puts what it adds."""
_LISTING = msgspec.json.encode(
    {
        "object": "list",
        "data": [{"id": ECHO, "object": "model", "created": 0, "owned_by": "ctxmode"}],
    }
)


class EchoTransport:
    """The transport that answers by itself."""

    def __init__(self, model: Callable[[], Model]) -> None:
        self._model = model

    def check(self, route: Route, dialect: Dialect) -> None:
        """It speaks every dialect, and needs no key."""

    async def send(self, call: Call) -> Response:
        if call.dialect is None or not isinstance(call.body, bytes):
            if (call.method, call.path) == ("GET", "models"):
                return Canned(_LISTING)
            return not_served("The echo model only answers conversations.")
        return await offload(len(call.body), partial(_echo, call.dialect, call.body, self._model()))


def _echo(dialect: Dialect, body: bytes, model: Model) -> Response:
    request = dialect.parse(body)
    prompt = dialect.read(request, model)
    count = len(prompt)
    ends = (min(prompt.lead + 1, count), count)
    lines = [
        f"{number}. {_describe(message, _LONG_PREVIEW if number in ends else _PREVIEW)}"
        for number, message in enumerate(prompt.messages, 1)
    ]
    if (unlisted := count - 2 * _LISTED_AT_EACH_END) > 1:
        lines[_LISTED_AT_EACH_END:-_LISTED_AT_EACH_END] = [f"… {unlisted} more …"]
    noun = "message" if count == 1 else "messages"
    tools = f" and {prompt.extra} tokens of tools or a schema" if prompt.offers_tools else ""
    head = f"I was given {count} {noun}{tools}, {prompt.tokens} tokens in all."
    text = "\n".join([head, *lines])
    whole = dialect.write_response(
        model.name, text, Usage(prompt.tokens, model.tokenizer.count(text))
    )
    return (
        Canned(dialect.stream(whole, request), is_stream=True) if request.stream else Canned(whole)
    )


def _describe(message: Message, length: int) -> str:
    text = message.text
    if len(text) > length:
        text = f"{text[: length // 2]} … {text[-length // 2 :]}"
    extras = [f"[{label}]" for label in message.media]
    extras += [f"[calls {call.name}]" for call in message.calls]
    lines = filter(None, map(str.strip, " ".join([text, *extras]).splitlines()))
    return f"{message.role} ({message.tokens} tokens): " + "\n   ".join(lines)
