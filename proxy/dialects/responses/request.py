"""Reading and rewriting Responses requests."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from proxy.core.body import Body, Item, digest_each
from proxy.core.model import Model
from proxy.core.plan import Edit, Plan
from proxy.core.protocols import Request
from proxy.dialects import breakpoints, counting, wire
from proxy.dialects.content import RenderedItem, as_item, edit_member
from proxy.dialects.grouping import Regrouped
from proxy.dialects.pieces import Kind, Piece, PieceReader
from proxy.dialects.reader import RequestReader
from proxy.dialects.splitting import Split
from proxy.dialects.wire import Json

_ROLES: dict[str, Kind] = {"system": "s", "developer": "s", "user": "u", "assistant": "a"}
_OPAQUE: dict[str, Kind] = {
    "compaction": "c",
    "additional_tools": "k",
    "configuration_update": "k",
    # It has to stay last, as all standing items stay in their place.
    "compaction_trigger": "k",
    "item_reference": "a",
    "mcp_list_tools": "a",
}
_NOT_ARGUMENTS = ("type", "id", "call_id", "status")
_SHELL_STREAMS = ("stdout", "stderr")
_ELSEWHERE = ("previous_response_id", "conversation")
_LEAST_OUTPUT = 16


class ResponsesRequests(RequestReader):
    name = "responses"
    list_field = "input"
    system_field = "instructions"
    schema_fields = ("tools", "text")
    output_limits = ("max_output_tokens",)

    def listed(self, split: Split) -> Split:
        """Plain text stands for one user message."""
        given = split.fields.get("input")
        if given is None or memoryview(given)[0] != ord('"'):
            return split
        items = [as_item("user", given)]
        return split._replace(items=items, digests=digest_each(items))

    def hidden_by(self, request: Request) -> str:
        names = _ELSEWHERE if request.items else (*_ELSEWHERE, "prompt")
        return next((name for name in names if wire.is_set(request.fields, name)), "")

    def is_compaction(self, request: Request) -> bool:
        last = request.items[-1] if request.items else b""
        return len(last) < 500 and wire.load_object(bytes(last)).get("type") == "compaction_trigger"

    def read_item(self, item: Any, model: Model, name: str) -> tuple[Piece, ...]:
        return (_read_item(wire.convert(item, Json, name), model, name).finish(),)

    def render(self, request: Request, plan: Plan, model: Model) -> Body:
        instructions, fields = self.system_items(request), self.fields_for(request, plan)
        entries = list(_entries(Regrouped.of(plan).item_at, plan))
        if instructions:
            fields["instructions"] = wire.members(entries.pop(0)[1])["content"]
        elif plan.added("system") and not plan.conversation.lead:
            fields["instructions"] = wire.encode(plan.added("system"))
        if not wire.is_list(fields["input"]):
            fields["input"] = wire.members(entries[0][1])["content"]
            return Body.whole(msgspec.json.encode(fields))
        if model.breakpoint == "prompt_cache_breakpoint":
            breakpoints.place(entries, fields, plan, breakpoints.OPENAI_RESPONSES)
        return wire.rebuild(fields, "input", [item for _, item in entries])

    def write_request(self, model: str, instructions: str, text: str, **fields: Any) -> bytes:
        request = {"model": model, "instructions": instructions, "input": [as_item("user", text)]}
        limit = max(fields.get("max_output_tokens", 0), _LEAST_OUTPUT)
        return msgspec.json.encode(request | fields | {"max_output_tokens": limit, "store": False})


def _read_item(item: Json, model: Model, name: str) -> PieceReader:
    kind = str(item.get("type") or ("message" if "role" in item else "item_reference"))
    if kind == "message":
        reader = PieceReader(_ROLES.get(str(item.get("role")), "u"), model)
        content = item.get("content")
        reader.add_content(wire.convert(content, str | list[Json] | None, f"{name}.content"))
        # The provider knows a message by its id, and wants it with the rest of its step.
        reader.add_links(item)
    elif kind == "reasoning":
        reader = PieceReader("r", model)
        sealed = counting.sealed_tokens(item.get("encrypted_content"))
        reader.add_opaque(item, tokens=sealed or None)
    elif kind.endswith("_output") or kind == "mcp_approval_response":
        reader = _read_result(item, model)
    elif "call_id" in item or kind == "mcp_approval_request":
        reader = PieceReader("a", model)
        reader.add_call(*call_in(item))
        reader.add_links(item)
    else:
        # A hosted tool's call carries its own result.
        reader = PieceReader(_OPAQUE.get(kind, "a" if kind.endswith("_call") else "x"), model)
        reader.add_opaque(item, kind)
    return reader


def call_in(item: Json) -> tuple[str, str, str]:
    """The id, name and arguments of any kind of call that the client answers."""
    name = item.get("name") or str(item.get("type")).removesuffix("_call")
    given = item.get("arguments", item.get("input"))
    if given is None:
        given = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
    arguments = given if isinstance(given, str) else msgspec.json.encode(given).decode()
    return str(item.get("call_id") or item.get("id") or ""), str(name), arguments


def _read_result(item: Json, model: Model) -> PieceReader:
    call_id = item.get("call_id") or item.get("approval_request_id") or item.get("id")
    reader, output = PieceReader("t", model, call_id), item.get("output")
    if runs := _shell_runs(item):
        reader.add_content([str(run.get(name) or "") for run in runs for name in _SHELL_STREAMS])
        reader.add_opaque({"outcomes": [run.get("outcome") for run in runs]})
    elif isinstance(output, str | list):
        reader.add_content(output)
        reader.add_links(item)
    else:
        reader.add_opaque(item, "image" if item["type"] == "computer_call_output" else "")
    return reader


def _shell_runs(item: Json) -> list[Json]:
    runs = item.get("output") if item.get("type") == "shell_call_output" else None
    return [run for run in runs if isinstance(run, dict)] if isinstance(runs, list) else []


def _entries(item_at: Callable[[int], Item], plan: Plan) -> Iterator[RenderedItem]:
    expected, orphaned = 0, False
    for position, index, message, piece, edit in Regrouped.of(plan).kept(plan):
        item = _edited(item_at(index), piece, edit) if edit else item_at(index)
        # Some clients put each result straight after its call, so one step looks like several.
        # The provider knows a call by its id, and would miss the reasoning that a cut removed.
        orphaned = piece.kind not in "ru" and (orphaned or position > expected)
        if orphaned and piece.message.calls:
            item = _without_id(item)
        expected = position + 1
        yield message, item


def _without_id(item: Item) -> Item:
    members = wire.members(item)
    if wire.field(members, "type", object) not in ("function_call", "custom_tool_call"):
        return item
    return wire.encode(members) if members.pop("id", None) else item


def _edited(item: Item, piece: Piece, edit: Edit) -> Item:
    if piece.kind != "t":
        return edit_member(item, "content", edit, "input_text")
    result = wire.read(item, Json, "input")
    if not (runs := _shell_runs(result)):
        return edit_member(item, "output", edit, "input_text")
    if not edit.parts:
        return item
    texts = iter(edit.parts)
    for run in runs:
        run |= {name: next(texts) for name in _SHELL_STREAMS}
    return wire.encode(result)
