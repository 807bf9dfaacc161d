"""Reading and writing the responses of the Responses API, streamed or whole."""

import time
import uuid
from collections.abc import Iterator
from typing import Any

import msgspec

from proxy.core.answer import Answer, Finish, Usage
from proxy.core.conversation import ToolCall
from proxy.core.errors import ProxyError
from proxy.core.protocols import Request
from proxy.dialects import sse, wire
from proxy.dialects.chat import response as chat
from proxy.dialects.chat.response import CacheUse
from proxy.dialects.responses.request import call_in
from proxy.dialects.wire import Json

_FINISHES: dict[str | None, Finish] = {
    "incomplete": "length",
    "failed": "error",
    "cancelled": "error",
    "queued": "unfinished",
    "in_progress": "unfinished",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
# By type of item or part: the member that arrives in deltas, and the name of their events.
_STREAMED = {
    "output_text": ("text", "response.output_text"),
    "refusal": ("refusal", "response.refusal"),
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}


class _ResponsesUsage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: CacheUse | None = None

    def read(self) -> Usage:
        cache = self.input_tokens_details or CacheUse()
        return cache.usage(self.input_tokens or 0, self.output_tokens or 0)


class _Response(msgspec.Struct):
    output: list[Json] | None = None
    status: str | None = None
    usage: _ResponsesUsage | None = None
    error: Any = None


class _ResponsesEvent(msgspec.Struct):
    type: str = ""
    delta: Any = None
    item: Json | None = None
    response: Json | None = None
    message: Any = None
    error: Any = None


_response = msgspec.json.Decoder(_Response).decode
_event = msgspec.json.Decoder(_ResponsesEvent).decode


def answer(body: bytes) -> Answer:
    response = wire.load(body, _response) or _Response()
    usage = response.usage.read() if response.usage else None
    error = wire.error_text(response.error)
    if response.output is None:
        return wire.failure(body, error, usage)
    parts = [part for item in response.output for part in _parts(item)]
    text = "".join(str(part.get("text") or "") for part in parts)
    refusal = "".join(str(part.get("refusal") or "") for part in parts)
    calls = tuple(ToolCall(*call_in(item)) for item in response.output if item.get("call_id"))
    said: Finish = "refusal" if refusal else "tool_calls" if calls else "stop"
    finish = "error" if error else _FINISHES.get(response.status, said)
    return Answer(body, finish, text or refusal, calls, usage, error)


def _parts(item: Json) -> list[Json]:
    parts = item.get("content") if item.get("type") == "message" else None
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []


def assemble(stream: bytes) -> Answer:
    whole: Json = {}
    items: list[Json] = []
    pieces: list[str] = []
    status = "in_progress"
    for data in sse.event_data(stream):
        event = wire.load(data, _event) or _ResponsesEvent()
        if event.type == "response.output_text.delta":
            pieces.append(str(event.delta))
        elif event.type == "response.output_item.done" and event.item:
            items.append(event.item)
            pieces.clear()
        elif event.response:
            whole = event.response
        elif event.type == "error" or event.error:
            whole["error"] = event.error or {"message": event.message or "an unnamed error"}
        if event.type in _ENDINGS:
            status = event.type.removeprefix("response.")
    if pieces:
        items.append(_message("".join(pieces), "incomplete"))
    # Some servers leave the items out of the last event.
    output = whole.get("output") or items
    return answer(msgspec.json.encode({**whole, "status": status, "output": output}))


def reply_items(answer: Answer) -> list[bytes]:
    items = list(wire.load_object(answer.body).get("output") or ())
    # Reasoning that led to nothing is rejected.
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    return list(map(msgspec.json.encode, items))


def stream(body: bytes, request: Request) -> bytes:
    events = enumerate(_events(wire.load_object(body)))
    return b"".join(
        sse.event({**event, "sequence_number": number}, event["type"]) for number, event in events
    )


def _events(whole: Json) -> Iterator[Json]:
    opening: Json = {**whole, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(whole.get("output") or ()):
        parts, place = _parts(item), {"item_id": item.get("id", ""), "output_index": index}
        added = {**item, "content": []} if parts else _emptied(item)
        yield {"type": "response.output_item.added", "output_index": index, "item": added}
        yield from _deltas(item, place)
        for position, part in enumerate(parts):
            within = {**place, "content_index": position}
            yield {"type": "response.content_part.added", **within, "part": _emptied(part)}
            yield from _deltas(part, {**within, "logprobs": []})
            yield {"type": "response.content_part.done", **within, "part": part}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": whole}


def _emptied(value: Json) -> Json:
    streamed = _STREAMED.get(str(value.get("type")))
    return {**value, streamed[0]: ""} if streamed else value


def _deltas(value: Json, place: Json) -> Iterator[Json]:
    if streamed := _STREAMED.get(str(value.get("type"))):
        member, event = streamed
        yield {"type": f"{event}.delta", **place, "delta": value.get(member, "")}
        yield {"type": f"{event}.done", **place, member: value.get(member, "")}


def _message(text: str, status: str) -> Json:
    return {
        "type": "message",
        "id": f"msg_{uuid.uuid4().hex}",
        "role": "assistant",
        "status": status,
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }


def write_response(model: str, text: str, usage: Usage) -> bytes:
    return msgspec.json.encode(
        {
            "id": f"resp_{uuid.uuid4().hex}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "model": model,
            "output": [_message(text, "completed")],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.input + usage.output,
            },
        }
    )


write_count = chat.write_count


def write_error(error: ProxyError) -> bytes:
    if error.param == "messages":
        error.param = "input"
    return chat.write_error(error)


def write_stream_error(error: ProxyError) -> bytes:
    """An `error` event. It has an `error` member too, without which the SDK would not raise."""
    details = wire.load_object(write_error(error))["error"]
    return sse.event({**details, "type": "error", "sequence_number": 0, "error": details}, "error")
