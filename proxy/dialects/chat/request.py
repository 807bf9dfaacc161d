"""Reading and rewriting chat-completions requests."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from proxy.core.body import Body, Item
from proxy.core.conversation import Conversation, Message, Role, ToolCall
from proxy.core.errors import BadRequest
from proxy.core.model import Model
from proxy.core.plan import SEAM, Plan
from proxy.core.protocols import Request
from proxy.dialects import breakpoints, counting, thinking, wire
from proxy.dialects.content import RenderedItem, as_item, edit_member, text_of
from proxy.dialects.splitting import split

# Any other role (`function`, `ipython`, `observation`) reports back on what the assistant did.
_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}
_SCHEMA_FIELDS = ("tools", "functions", "response_format")


class _Callee(msgspec.Struct):
    name: str | None = None
    arguments: Any = None
    input: Any = None


class WireCall(msgspec.Struct):
    id: str | int | None = None
    function: _Callee | None = None
    custom: _Callee | None = None

    def read(self) -> ToolCall:
        callee = self.function or self.custom or _Callee()
        given = callee.input if callee.arguments is None else callee.arguments
        arguments = given if isinstance(given, str) else msgspec.json.encode(given).decode()
        return ToolCall(str(self.id or ""), callee.name or "", arguments)


class WireMessage(msgspec.Struct):
    role: str
    content: str | list[dict[str, Any] | str] | None = None
    name: str | None = None
    tool_calls: list[WireCall] | None = None
    function_call: _Callee | None = None
    tool_call_id: str | int | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    refusal: Any = None

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        legacy = [WireCall(function=self.function_call)] if self.function_call else []
        return tuple(call.read() for call in self.tool_calls or legacy)

    @property
    def parts(self) -> list[dict[str, Any] | str]:
        return [self.content] if isinstance(self.content, str) else self.content or []


def parse(data: bytes) -> Request:
    fields, items, digests, body = split(data, "messages")
    if not items:
        raise BadRequest("`messages` must be a list of at least one message.", param="messages")
    limits = ("max_completion_tokens", "max_tokens")
    return wire.request(body, fields, items, digests, wire.openai_user(fields), limits)


def read(request: Request, model: Model) -> Conversation:
    messages = counting.read_each(request.items, request.digests, model, "chat", _read_message)
    schemas = counting.schema_tokens(request.fields, _SCHEMA_FIELDS, model)
    return Conversation(messages, schemas + counting.REPLY_FRAMING)


def _read_message(item: Item, digest: bytes, model: Model, index: int) -> Message:
    message: WireMessage = wire.read(item, WireMessage, f"messages[{index}]")
    count, calls = model.tokenizer.count, message.calls
    overhead = counting.MESSAGE_FRAMING
    for aside in (message.name, message.reasoning_content or message.reasoning, message.refusal):
        overhead += count(aside) + 1 if isinstance(aside, str) else 0
    for call in calls:
        overhead += counting.CALL_FRAMING + count(call.name) + count(call.arguments)

    parts, media = [], []
    for part in message.parts:
        if (text := text_of(part)) is not None:
            parts.append(text)
        elif isinstance(part, dict):
            media.append(str(part.get("type", "attachment")).removesuffix("_url")[:40])
            overhead += _media_tokens(part, model)
    overhead += max(len(parts) - 1, 0)
    return Message(
        role=_ROLES.get(message.role, "tool"),
        parts=tuple(parts),
        digest=digest,
        tokens=overhead + sum(map(count, parts)),
        overhead=overhead,
        calls=calls,
        call_id=str(message.tool_call_id or ""),
        media=tuple(media),
        name=message.name or "",
    )


def _media_tokens(part: dict[str, Any], model: Model) -> int:
    image = part.get("image_url")
    if isinstance(image, dict):
        return counting.image_tokens(str(image.get("url", "")), image.get("detail"), model)
    if isinstance(image, str):
        return counting.image_tokens(image, None, model)
    return counting.opaque_tokens(part, model)


def render(request: Request, plan: Plan, model: Model) -> Body:
    entries, fields = list(_entries(request, plan)), dict(request.fields)
    if model.binds_thinking:
        entries = thinking.allow_edits(entries, fields)
    if model.breakpoint == "prompt_cache_breakpoint":
        breakpoints.place(entries, fields, plan, breakpoints.OPENAI_CHAT)
    # Anthropic's own chat-completions endpoint has no cache.
    elif model.breakpoint and (model.translated or b'"cache_control"' in request.body.data):
        breakpoints.place(entries, fields, plan, breakpoints.ANTHROPIC)
    return wire.rebuild(fields, "messages", [item for _, item in entries])


def _entries(request: Request, plan: Plan) -> Iterator[RenderedItem]:
    if plan.added("system") and not plan.conversation.lead:
        yield -1, as_item("system", plan.added("system"))
    edits = plan.edits()
    for index in plan.kept:
        item = request.items[index]
        yield index, edit_member(item, "content", edits[index]) if index in edits else item


def with_items(request: Request, items: Sequence[Item]) -> bytes:
    return wire.rebuild(request.fields, "messages", items).data


def write_request(model: Model, instructions: str, text: str, max_output: int) -> bytes:
    # OpenAI's reasoning models reject the old name, and Ollama reads no other.
    from_openai = model.name.rpartition("/")[2].startswith(("gpt-5", "gpt-6", "o1", "o3", "o4"))
    return msgspec.json.encode(
        {
            "model": model.name,
            # One user message suits every chat template, including those with no system role.
            "messages": [{"role": "user", "content": instructions + SEAM + text}],
            "max_completion_tokens" if from_openai else "max_tokens": max_output,
        }
    )
