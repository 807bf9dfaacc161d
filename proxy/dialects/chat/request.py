"""Reading and rewriting chat-completions requests."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from proxy.core.body import Body
from proxy.core.conversation import ToolCall
from proxy.core.model import Model
from proxy.core.plan import SEAM, Plan
from proxy.core.protocols import Request
from proxy.dialects import breakpoints, thinking, wire
from proxy.dialects.content import RenderedItem, as_item, edit_member
from proxy.dialects.pieces import Kind, Piece, PieceReader
from proxy.dialects.reader import RequestReader

# Any other role (`function`, `ipython`, `observation`) reports back on what the assistant did.
_KINDS: dict[str, Kind] = {"system": "s", "developer": "s", "user": "u", "assistant": "m"}
# OpenAI's reasoning models reject the old name of the output limit, and Ollama reads no other.
_REASONING_MODEL = re.compile(r"(?:^|[/:])(?:gpt-[5-9]|o[1-9])")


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

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        legacy = [WireCall(function=self.function_call)] if self.function_call else []
        return tuple(call.read() for call in self.tool_calls or legacy)

    @property
    def parts(self) -> list[dict[str, Any] | str]:
        return [self.content] if isinstance(self.content, str) else self.content or []


class ChatRequests(RequestReader):
    name = "chat"
    list_field = "messages"
    schema_fields = ("tools", "functions", "response_format")
    output_limits = ("max_completion_tokens", "max_tokens")

    def read_item(self, item: Any, model: Model, name: str) -> tuple[Piece, ...]:
        message: WireMessage = wire.convert(item, WireMessage, name)
        kind = _KINDS.get(message.role, "t")
        piece = PieceReader(kind, model, message.tool_call_id, message.name or "")
        piece.add_content(message.parts)
        for call in message.calls:
            piece.add_call(call.id, call.name, call.arguments)
        # Each provider has its own field for reasoning, so whatever else is there counts too.
        known = WireMessage.__struct_fields__
        piece.add_opaque({key: value for key, value in item.items() if value and key not in known})
        return (piece.finish(),)

    def takes_breakpoints(self, model: Model) -> bool:
        return model.translated

    def render(self, request: Request, plan: Plan, model: Model) -> Body:
        entries, fields = list(_entries(request, plan)), self.fields_for(request, plan)
        if model.binds_thinking:
            entries = thinking.allow_edits(entries, fields)
        if model.breakpoint == "prompt_cache_breakpoint":
            breakpoints.place(entries, fields, plan, breakpoints.OPENAI_CHAT)
        # Anthropic's own chat-completions endpoint has no cache.
        elif self.caching(request, model) in ("marked", "unmarked"):
            breakpoints.place(entries, fields, plan, breakpoints.ANTHROPIC)
        return wire.rebuild(fields, "messages", [item for _, item in entries])

    def output_limit_fields(self, model: Model, like: Request | None) -> Sequence[str]:
        new, old = self.output_limits
        named = [name for name in self.output_limits if like and wire.is_set(like.fields, name)]
        prefers_new = named[0] == new if named else _REASONING_MODEL.search(model.name)
        return (new, old) if prefers_new else (old, new)

    def write_request(self, model: str, instructions: str, text: str, **fields: object) -> bytes:
        # One user message suits every chat template, including those with no system role.
        messages = [as_item("user", instructions + SEAM + text)]
        return msgspec.json.encode({"model": model, "messages": messages, **fields})


def _entries(request: Request, plan: Plan) -> Iterator[RenderedItem]:
    if plan.added("system") and not plan.conversation.lead:
        yield -1, as_item("system", plan.added("system"))
    edits = plan.edits()
    for index in plan.kept:
        item = request.items[index]
        yield index, edit_member(item, "content", edits[index]) if index in edits else item
