"""Reading and rewriting Responses requests."""

from collections.abc import Iterator, Sequence

import msgspec

from proxy.core.body import Body, Item, digest
from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest
from proxy.core.model import Model
from proxy.core.plan import Edit, Plan
from proxy.core.protocols import Request
from proxy.dialects import breakpoints, counting, wire
from proxy.dialects.content import RenderedItem, as_item, edit_member
from proxy.dialects.pieces import Draft, Kind, Piece, Regrouped, regroup
from proxy.dialects.splitting import split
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
_SCHEMA_FIELDS = ("tools", "text")
_ELSEWHERE = ("previous_response_id", "conversation")
_LEAST_OUTPUT = 16


def parse(data: bytes) -> Request:
    fields, items, digests, body = split(data, "input")
    if "input" in fields and not wire.is_list(fields["input"]):
        text = wire.field(fields, "input", str | None)
        items = [] if text is None else [as_item("user", text)]
        digests = list(map(digest, items))
    user = wire.openai_user(fields)
    request = wire.request(body, fields, items, digests, user, ("max_output_tokens",))
    if not items and not hidden_by(request):
        raise BadRequest("`input` must be text, or a list of at least one item.", param="input")
    return request


def hidden_by(request: Request) -> str:
    """The field, if any, that stands for a history which only the provider holds."""
    names = _ELSEWHERE if request.items else (*_ELSEWHERE, "prompt")
    return next((name for name in names if wire.is_set(request.fields, name)), "")


def _instructions(request: Request) -> list[Item]:
    text = wire.field(request.fields, "instructions", str | None)
    return [as_item("system", text)] if text else []


def read(request: Request, model: Model) -> Conversation:
    return regroup(request, model, "responses", _instructions(request), _SCHEMA_FIELDS, _read_item)


def _read_item(raw: Item, _digest: bytes, model: Model, index: int) -> tuple[Piece]:
    item: Json = wire.read(raw, Json, f"input[{index}]")
    kind = str(item.get("type") or ("message" if "role" in item else "item_reference"))
    if kind == "message":
        draft = Draft(_ROLES.get(str(item.get("role")), "u"), model)
        content = wire.members(raw).get("content", b"null")
        draft.add_content(wire.read(content, str | list[Json] | None, f"input[{index}].content"))
    elif kind == "reasoning":
        draft = Draft("r", model)
        sealed = counting.sealed_tokens(item.get("encrypted_content"))
        draft.add_opaque(item, tokens=sealed or None)
    elif kind.endswith("_output") or kind == "mcp_approval_response":
        draft = _read_result(item, model)
    elif "call_id" in item or kind == "mcp_approval_request":
        draft = Draft("a", model)
        draft.add_call(*call_in(item))
    else:
        # A hosted tool's call carries its own result.
        draft = Draft(_OPAQUE.get(kind, "a" if kind.endswith("_call") else "x"), model)
        draft.add_opaque(item, kind)
    return (draft.finish(),)


def call_in(item: Json) -> tuple[str, str, str]:
    """The id, name and arguments of any kind of call that the client answers."""
    name = item.get("name") or str(item.get("type")).removesuffix("_call")
    given = item.get("arguments", item.get("input"))
    if given is None:
        given = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
    arguments = given if isinstance(given, str) else msgspec.json.encode(given).decode()
    return str(item.get("call_id") or item.get("id") or ""), str(name), arguments


def _read_result(item: Json, model: Model) -> Draft:
    call_id = item.get("call_id") or item.get("approval_request_id") or item.get("id")
    draft, output = Draft("t", model, call_id), item.get("output")
    if runs := _shell_runs(item):
        draft.add_content([str(run.get(name) or "") for run in runs for name in _SHELL_STREAMS])
        draft.add_opaque({"outcomes": [run.get("outcome") for run in runs]})
    elif isinstance(output, str | list):
        draft.add_content(output)
    else:
        draft.add_opaque(item, "image" if item["type"] == "computer_call_output" else "")
    return draft


def _shell_runs(item: Json) -> list[Json]:
    runs = item.get("output") if item.get("type") == "shell_call_output" else None
    return [run for run in runs if isinstance(run, dict)] if isinstance(runs, list) else []


def render(request: Request, plan: Plan, model: Model) -> Body:
    instructions, fields = _instructions(request), dict(request.fields)
    entries = list(_entries([*instructions, *request.items], plan))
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


def _entries(items: Sequence[Item], plan: Plan) -> Iterator[RenderedItem]:
    expected, orphaned = 0, False
    for position, index, message, piece, edit in Regrouped.of(plan).kept(plan):
        item = _edited(items[index], piece, edit) if edit else items[index]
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
    texts = iter(edit.parts or piece.message.parts)
    for run in runs:
        run |= {name: next(texts) for name in _SHELL_STREAMS}
    return wire.encode(result)


def with_items(request: Request, items: Sequence[Item]) -> bytes:
    return wire.rebuild(request.fields, "input", items).data


def write_request(model: Model, instructions: str, text: str, max_output: int) -> bytes:
    return msgspec.json.encode(
        {
            "model": model.name,
            "instructions": instructions,
            "input": [as_item("user", text)],
            "max_output_tokens": max(max_output, _LEAST_OUTPUT),
            "store": False,
        }
    )
