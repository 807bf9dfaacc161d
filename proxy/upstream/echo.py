"""The built-in `echo` model, which describes the prompt that it is given."""

from proxy.core.answer import Usage
from proxy.core.conversation import Message
from proxy.core.model import Model
from proxy.core.protocols import Dialect
from proxy.upstream.response import Canned, Response

_LISTED_AT_EACH_END = 6
_PREVIEW = 100


def echo(dialect: Dialect, body: bytes, model: Model) -> Response:
    request = dialect.parse(body)
    prompt = dialect.read(request, model)
    count = len(prompt)
    lines = [f"{number}. {_describe(message)}" for number, message in enumerate(prompt.messages, 1)]
    if (unlisted := count - 2 * _LISTED_AT_EACH_END) > 1:
        lines[_LISTED_AT_EACH_END:-_LISTED_AT_EACH_END] = [f"… {unlisted} more …"]
    head = f"I was given {count} message{'s' * (count != 1)}, {prompt.tokens} tokens in all."
    text = "\n".join([head, *lines])
    whole = dialect.write_response(
        model.name, text, Usage(prompt.tokens, model.tokenizer.count(text))
    )
    return (
        Canned(dialect.stream(whole, request), is_stream=True) if request.stream else Canned(whole)
    )


def _describe(message: Message) -> str:
    text = message.text
    if len(text) > _PREVIEW:
        text = f"{text[: _PREVIEW // 2]} … {text[-_PREVIEW // 2 :]}"
    extras = [f"[{label}]" for label in message.media]
    extras += [f"[calls {call.name}]" for call in message.calls]
    return f"{message.role} ({message.tokens} tokens): {' '.join([*text.split(), *extras])}"
