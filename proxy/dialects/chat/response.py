"""Reading and writing chat-completions responses, streamed or whole."""

import time
import uuid
from typing import Any

import msgspec
from msgspec.structs import replace

from proxy.core.answer import Answer, Finish, Usage
from proxy.core.errors import ProxyError
from proxy.core.protocols import Request
from proxy.dialects import sse, wire
from proxy.dialects.chat.request import WireMessage
from proxy.dialects.content import text_of
from proxy.dialects.wire import Json

_FINISHES: dict[str | None, Finish] = {
    "tool_calls": "tool_calls",
    "function_call": "tool_calls",
    **dict.fromkeys(("stop", "STOP", "eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "error": "error",
    "abort": "error",
    "insufficient_system_resource": "error",
    None: "unfinished",
    "": "unfinished",
}
# Some servers repeat these in every delta. Other strings come in pieces.
_SAID_ONCE = frozenset({"role", "id", "type", "name", "finish_reason", "format"})
# Strict providers reject what only an answer has. Any other field may be reasoning that they need.
_ANSWER_ONLY = frozenset(
    {"annotations", "citations", "images", "executed_tools", "parsed"}
    | {"index", "channel", "logprobs", "token_id", "token_ids"}
)
# These mean nothing when empty, and some providers reject them so. Empty reasoning does count.
_ONLY_IF_SET = frozenset({"content", "refusal", "tool_calls", "function_call", "name"})
_DONE = b"data: [DONE]\n\n"


class _AnswerMessage(WireMessage):
    role: str = "assistant"
    refusal: Any = None


class _Choice(msgspec.Struct):
    message: _AnswerMessage | None = None
    finish_reason: str | None = None


class CacheWrites(msgspec.Struct):
    """Anthropic's count of writes by their lifetime, which gateways pass on."""

    ephemeral_1h_input_tokens: int | None = None
    ephemeral_12h_input_tokens: int | None = None

    @property
    def long(self) -> int:
        return (self.ephemeral_1h_input_tokens or 0) + (self.ephemeral_12h_input_tokens or 0)


class CacheUse(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_creation_tokens: int | None = None
    cache_creation_token_details: CacheWrites | None = None

    def usage(self, tokens: int, output: int) -> Usage:
        written = self.cache_write_tokens or self.cache_creation_tokens or 0
        writes = self.cache_creation_token_details
        return Usage(tokens, output, self.cached_tokens, written, writes.long if writes else None)


class _ChatUsage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: CacheUse | None = None
    prompt_cache_hit_tokens: int | None = None

    def read(self) -> Usage:
        cache = self.prompt_tokens_details or CacheUse()
        usage = cache.usage(self.prompt_tokens or 0, self.completion_tokens or 0)
        if not usage.cache_read and self.prompt_cache_hit_tokens is not None:
            usage = replace(usage, cache_read=self.prompt_cache_hit_tokens)
        unlisted = (self.total_tokens or 0) - usage.input - usage.output
        if unlisted <= 0 or not usage.input:
            return usage
        # A gateway may count as Anthropic does, with the cache apart from the input.
        if unlisted == (usage.cache_read or 0) + usage.cache_write:
            return replace(usage, input=usage.input + unlisted)
        # Gemini bills its thinking as output, but counts it in the total alone.
        return replace(usage, output=usage.output + unlisted)


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    usage: _ChatUsage | None = None
    error: Any = None


_completion = msgspec.json.Decoder(_Completion).decode


def answer(body: bytes) -> Answer:
    completion = wire.load(body, _completion) or _Completion()
    usage = completion.usage.read() if completion.usage else None
    error = wire.error_text(completion.error)
    if not completion.choices:
        return wire.failure(body, error, usage)
    message = completion.choices[0].message or _AnswerMessage()
    finishes = [_FINISHES.get(choice.finish_reason, "unknown") for choice in completion.choices]
    # Of several choices, the worst speaks for all.
    finish = max(finishes, key=lambda finish: finish not in ("stop", "tool_calls"))
    if error or message.refusal:
        finish = "error" if error else "refusal"
    text = "".join(filter(None, map(text_of, message.parts))) or str(message.refusal or "")
    return Answer(body, finish, text, message.calls, usage, error)


def assemble(stream: bytes) -> Answer:
    whole: Json = {}
    choices: dict[str, Json] = {}
    done = False
    for data in sse.event_data(stream):
        chunk = None if data == b"[DONE]" else wire.load_object(data)
        done = done or data == b"[DONE]"
        if not chunk:
            continue
        if chunk.get("object") == "error":  # Mistral's shape, and early vLLM's
            chunk = {"error": chunk}
        deltas = chunk.pop("choices", None)
        for delta in deltas if isinstance(deltas, list) else ():
            if isinstance(delta, dict):
                _merge(choices.setdefault(str(delta.get("index", 0)), {}), delta)
        if chunk.get("usage", "") is None:
            del chunk["usage"]
        whole.update(chunk)
    whole.pop("obfuscation", None)
    finished = [_finished(choices[n]) for n in sorted(choices, key=lambda n: (len(n), n))]
    result = answer(
        msgspec.json.encode({**whole, "object": "chat.completion", "choices": finished})
    )
    if not finished and not whole.get("error"):
        result = Answer(result.body, "unfinished", usage=result.usage)
    # It ended properly, but without saying why: the client has it all, yet it may not be whole.
    return replace(result, finish="unknown") if done and result.finish == "unfinished" else result


class _Pieces(list[str]):
    """A string that is still arriving. Adding to a real one would take quadratic time."""


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        held = whole.get(key)
        if isinstance(value, str) and key not in _SAID_ONCE:
            if not isinstance(held, _Pieces):
                held = whole[key] = _Pieces()
            held.append(value)
        elif isinstance(value, dict):
            if not isinstance(held, dict):
                held = whole[key] = {}
            _merge(held, value)
        elif isinstance(value, list):
            if type(held) is not list:
                held = whole[key] = []
            for element in value:
                _merge_element(held, element)
        elif not held:
            whole[key] = value


def _merge_element(held: list[Any], element: Any) -> None:
    if not isinstance(element, dict):
        held.append(element)
    elif (begun := _begun(held, element)) is not None:
        _merge(begun, element)
    else:
        held.append({})
        _merge(held[-1], element)


def _begun(held: list[Any], piece: Json) -> Json | None:
    """The tool call or the block of reasoning that a piece continues."""
    objects = (other for other in reversed(held) if isinstance(other, dict))
    if "index" not in piece:
        # Thinking that has no index runs on until it is signed.
        last = next(objects, {})
        is_open = last.get("type") == "thinking" and not _joined(last.get("signature"))
        return last if is_open and piece.get("type") == "thinking" else None
    other = next((other for other in objects if other.get("index") == piece["index"]), None)
    # A new id or type starts a new element, even under the same index.
    for name in ("id", "type"):
        if other and piece.get(name) and other.get(name) not in (None, "", piece[name]):
            return None
    return other


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _joined(member) for key, member in value.items()}
    return [_joined(element) for element in value] if isinstance(value, list) else value


def _finished(pieces: Json) -> Json:
    choice: Json = _joined(pieces)
    delta = choice.pop("delta", None)
    message = {"role": "assistant", "content": None, **(delta if isinstance(delta, dict) else {})}
    message["role"] = message["role"] or "assistant"
    calls = message.get("tool_calls")
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, dict):
            call.pop("index", None)
    return {**choice, "message": message, "finish_reason": choice.get("finish_reason") or None}


def reply_items(answer: Answer) -> list[bytes]:
    choices = wire.load_object(answer.body).get("choices")
    if not choices or not (answer.text or answer.calls):
        return []
    said = choices[0]["message"]
    kept = {name: value for name, value in said.items() if _is_sent_back(name, value)}
    if isinstance(audio := kept.get("audio"), dict):
        kept["audio"] = {"id": audio.get("id")}
    return [msgspec.json.encode({"role": "assistant", "content": None, **kept})]


def _is_sent_back(name: str, value: object) -> bool:
    if name in _ONLY_IF_SET:
        return bool(value)
    return value is not None and name not in _ANSWER_ONLY and name != "role"


def stream(body: bytes, request: Request) -> bytes:
    whole = wire.load_object(body)
    choices, usage = whole.pop("choices", []), whole.pop("usage", None)
    whole["object"] = "chat.completion.chunk"
    events = []
    for position, choice in enumerate(choices):
        delta = choice.pop("message", None) or {}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
        index = choice.get("index", position)
        said = {**choice, "index": index, "delta": delta, "finish_reason": None}
        ended = {"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}
        events += [{**whole, "choices": [said]}, {**whole, "choices": [ended]}]
    options = wire.object_in(request.fields, "stream_options")
    if usage and options.get("include_usage"):
        events.append({**whole, "choices": [], "usage": usage})
    return b"".join(map(sse.event, events)) + _DONE


def write_response(model: str, text: str, usage: Usage) -> bytes:
    message = {"role": "assistant", "content": text}
    return msgspec.json.encode(
        {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {
                "prompt_tokens": usage.input,
                "completion_tokens": usage.output,
                "total_tokens": usage.input + usage.output,
            },
        }
    )


def write_count(tokens: int) -> bytes:
    return msgspec.json.encode({"object": "response.input_tokens", "input_tokens": tokens})


def write_error(error: ProxyError) -> bytes:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    details = {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    return msgspec.json.encode({"error": details})


def write_stream_error(error: ProxyError) -> bytes:
    return sse.event(msgspec.Raw(write_error(error)))
