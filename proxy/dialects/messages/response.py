"""Reading and writing Messages responses, streamed or whole."""

import uuid
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from proxy.core.answer import Answer, Finish, Usage
from proxy.core.conversation import ToolCall
from proxy.core.errors import CannotFit, ProxyError
from proxy.core.protocols import Request
from proxy.dialects import sse, wire
from proxy.dialects.chat.response import CacheWrites
from proxy.dialects.wire import Json

_FINISHES: dict[str | None, Finish] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "refusal": "refusal",
    "schema_enforcement_failed": "error",
    None: "unfinished",
}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    504: "timeout_error",
}
# By type of block, the members that arrive in deltas named after them.
_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}
_STOP_MEMBERS = ("stop_reason", "stop_sequence", "stop_details")


class _Block(msgspec.Struct):
    type: str = ""
    text: Any = None
    id: Any = ""
    name: Any = ""
    input: Any = None


class _MessagesUsage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_creation: CacheWrites | None = None

    def read(self) -> Usage:
        read, written = self.cache_read_input_tokens, self.cache_creation_input_tokens or 0
        tokens = (self.input_tokens or 0) + (read or 0) + written
        long = self.cache_creation.long if self.cache_creation else None
        return Usage(tokens, self.output_tokens or 0, read, written, long)


class _Reply(msgspec.Struct):
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: _MessagesUsage | None = None
    error: Any = None


class _MessagesEvent(msgspec.Struct):
    type: str = ""
    index: int = 0
    message: Json | None = None
    content_block: Json | None = None
    delta: Json | None = None
    usage: Json | None = None
    error: Any = None


_reply = msgspec.json.Decoder(_Reply).decode
_event = msgspec.json.Decoder(_MessagesEvent).decode


def answer(body: bytes) -> Answer:
    reply = wire.load(body, _reply) or _Reply()
    usage, error = reply.usage.read() if reply.usage else None, wire.error_text(reply.error)
    if reply.content is None:
        return wire.failure(body, error, usage)
    text = "".join(str(block.text or "") for block in reply.content if block.type == "text")
    calls = tuple(
        ToolCall(str(block.id), str(block.name), msgspec.json.encode(block.input).decode())
        for block in reply.content
        if block.type == "tool_use"
    )
    # Whatever else stops a model, such as a limit or a pause, leaves it with more to say.
    finish = "error" if error else _FINISHES.get(reply.stop_reason, "length")
    return Answer(body, finish, text, calls, usage, error)


def assemble(stream: bytes) -> Answer:
    whole: Json = {}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    deltas: dict[int, list[Json]] = defaultdict(list)
    for data in sse.event_data(stream):
        event = wire.load(data, _event) or _MessagesEvent()
        counts = event.usage
        if event.type == "content_block_delta":
            deltas[event.index].append(event.delta or {})
        elif event.type == "content_block_start":
            blocks[event.index] = event.content_block or {}
        elif event.type in ("message_start", "message_delta"):
            whole |= event.message or event.delta or {}
            counts = counts or whole.pop("usage", None)
        elif event.error:
            whole["error"] = event.error
        if isinstance(counts, dict):
            usage |= {name: count for name, count in counts.items() if count is not None}
    content = [_completed(block, deltas[index]) for index, block in blocks.items()]
    return answer(msgspec.json.encode({**whole, "content": content, "usage": usage or None}))


def _completed(block: Json, deltas: list[Json]) -> Json:
    pieces: dict[str, list[str]] = defaultdict(list)
    for delta in deltas:
        for name, value in delta.items():
            if isinstance(value, str) and name != "type":
                pieces[name].append(value)
    if arguments := "".join(pieces.pop("partial_json", ())):
        block["input"] = wire.load_object(arguments.encode())
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = citations
    return block | {name: "".join([str(block.get(name) or ""), *pieces[name]]) for name in pieces}


def reply_items(answer: Answer) -> list[bytes]:
    blocks = wire.load_object(answer.body).get("content") or ()
    # A response may hold an empty text block, but a request may not.
    content = [block for block in blocks if str(block.get("text", "not text")).strip()]
    return [msgspec.json.encode({"role": "assistant", "content": content})] if content else []


def stream(body: bytes, request: Request) -> bytes:
    return b"".join(sse.event(event, event["type"]) for event in _events(wire.load_object(body)))


def _events(whole: Json) -> Iterator[Json]:
    stop = {name: whole.get(name) for name in _STOP_MEMBERS}
    usage = whole.get("usage") or {"input_tokens": 0, "output_tokens": 0}
    opening = {**whole, **dict.fromkeys(stop), "content": [], "usage": usage}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(whole.get("content") or ()):
        names = _STREAMED.get(block.get("type"), ())
        start = block | dict.fromkeys(names, "")
        deltas = [{"type": f"{name}_delta", name: block.get(name, "")} for name in names]
        if "input" in block:
            start["input"], arguments = {}, msgspec.json.encode(block["input"]).decode()
            deltas.append({"type": "input_json_delta", "partial_json": arguments})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def write_response(model: str, text: str, usage: Usage) -> bytes:
    return msgspec.json.encode(
        {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": usage.input, "output_tokens": usage.output},
        }
    )


def write_count(tokens: int) -> bytes:
    return msgspec.json.encode({"input_tokens": tokens})


def write_error(error: ProxyError) -> bytes:
    usual = "invalid_request_error" if error.status < 500 else "api_error"
    # Agents know these words, and compact their history when they see them.
    message = f"prompt is too long. {error}" if isinstance(error, CannotFit) else str(error)
    details = {"type": _ERROR_TYPES.get(error.status, usual), "message": message}
    return msgspec.json.encode({"type": "error", "error": {**details, "code": error.code}})


def write_stream_error(error: ProxyError) -> bytes:
    return sse.event(msgspec.Raw(write_error(error)), "error")
