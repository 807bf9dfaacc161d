"""Reading and rewriting Messages requests."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec import Raw

from proxy.core.body import Body, Item, digest
from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Request
from proxy.dialects import breakpoints, counting, thinking, wire
from proxy.dialects.content import RenderedItem, as_item, edit_content, edit_member, text_of
from proxy.dialects.pieces import Draft, Kept, Kind, Piece, Regrouped, regroup
from proxy.dialects.splitting import split
from proxy.dialects.wire import Json

_KINDS: dict[str, Kind] = {"system": "s", "user": "u", "assistant": "a"}
_STANDING: dict[str, Kind] = {"compaction": "c", "tool_addition": "k", "tool_removal": "k"}
_SCHEMA_FIELDS = ("tools", "output_config")
_LONGEST_USER = 256


class _Message(msgspec.Struct):
    role: Literal["system", "user", "assistant"]
    content: str | list[Json]


def parse(data: bytes) -> Request:
    fields, items, digests, body = split(data, "messages")
    if not items:
        raise BadRequest("`messages` must be a list of at least one message.", param="messages")
    user = str((wire.field(fields, "metadata", Json | None) or {}).get("user_id") or "")
    if len(user) > _LONGEST_USER:
        user = digest(user.encode()).hex()
    return wire.request(body, fields, items, digests, user, ("max_tokens",))


def _system_item(request: Request) -> list[Item]:
    """The top-level system prompt, as the message that the engine takes it for."""
    fields = request.fields
    if not wire.is_set(fields, "system"):
        return []
    wire.field(fields, "system", str | list[wire.Fields])
    return [as_item("system", fields["system"])]


def read(request: Request, model: Model) -> Conversation:
    return regroup(request, model, "messages", _system_item(request), _SCHEMA_FIELDS, _read_item)


def _read_item(item: Item, _digest: bytes, model: Model, index: int) -> tuple[Piece, ...]:
    return _pieces(wire.read(item, _Message, f"messages[{index}]"), model)


def _pieces(message: _Message, model: Model) -> tuple[Piece, ...]:
    """Each tool result and each standing block is a piece, and all else makes one more."""
    blocks = [{"text": message.content}] if isinstance(message.content, str) else message.content
    drafts, results, rest = [], [], []
    for position, block in enumerate(blocks):
        kind = str(block.get("type"))
        if kind == "tool_result":
            draft = Draft("t", model, block.get("tool_use_id"))
            draft.add_content(block.get("content"))
            results.append(draft)
        elif kind in _STANDING:
            draft = Draft(_STANDING[kind], model)
            draft.add_opaque(block, kind)
        else:
            rest.append(position)
            continue
        draft.blocks.append(position)
        drafts.append(draft)

    if results and not any(_is_speech(blocks[position]) for position in rest):
        for position in rest:
            results[-1].add_opaque(blocks[position])
        results[-1].blocks += rest
    elif rest or not drafts:
        drafts.append(Draft(_KINDS[message.role], model))
        drafts[-1].blocks += rest
        for position in rest:
            _add_block(drafts[-1], blocks[position], model)
    return tuple(draft.finish() for draft in drafts)


def _is_speech(block: Json) -> bool:
    """Agents put tagged reminders and screenshots after tool results. They are not a new task."""
    text = (text_of(block) or "").strip()
    return bool(text) and not (text.startswith("<") and text.endswith(">"))


def _add_block(draft: Draft, block: Json, model: Model) -> None:
    kind = block.get("type")
    if kind == "tool_use":
        draft.add_call(block.get("id"), block.get("name"), block.get("input"))
    elif kind == "thinking":
        # The signature holds the whole of it, where the text may be a summary or empty.
        shown = model.tokenizer.count(str(block.get("thinking")))
        draft.add_opaque(block, tokens=max(shown, counting.sealed_tokens(block.get("signature"))))
    elif kind == "redacted_thinking":
        draft.add_opaque(block)
    else:
        draft.add_content([block])


def render(request: Request, plan: Plan, model: Model) -> Body:
    system, fields = _system_item(request), dict(request.fields)
    entries = _entries([*system, *request.items], plan)
    if plan.added("system") and not plan.conversation.lead:
        system = [as_item("system", plan.added("system"))]
        entries.insert(0, (-1, system[0]))
    if model.binds_thinking:
        entries = thinking.allow_edits(entries, fields)
    if model.breakpoint == "cache_control":
        breakpoints.place(entries, fields, plan, breakpoints.ANTHROPIC)
    if system:
        fields["system"] = wire.members(entries.pop(0)[1])["content"]
    return wire.rebuild(fields, "messages", [item for _, item in entries])


def _entries(items: Sequence[Item], plan: Plan) -> list[RenderedItem]:
    view = Regrouped.of(plan)
    entries: list[RenderedItem] = []
    tool_changes: list[Item] = []
    after_user = False
    for index, group in groupby(view.kept(plan), lambda kept: kept.item):
        pieces, item = list(group), items[index]
        if len(pieces) < len(view.readings[index]) or any(kept.edit for kept in pieces):
            item = _rebuilt(item, pieces)
        if all(kept.piece.kind == "k" for kept in pieces):
            tool_changes.append(item)
            continue
        # A system message has to follow a user's, and a cut may have removed the one it followed.
        if tool_changes and after_user:
            entries += [(entries[-1][0], change) for change in tool_changes]
            tool_changes.clear()
        entries.append((pieces[-1].message, item))
        after_user = pieces[-1].piece.kind in "ut"
    return entries + [(len(view) - 1, change) for change in tool_changes]


def _rebuilt(item: Item, pieces: Sequence[Kept]) -> Item:
    members = wire.members(item)
    if not wire.is_list(members["content"]):
        return edit_member(item, "content", pieces[0].edit) if pieces[0].edit else item
    blocks = wire.elements(members["content"])
    return wire.encode({**members, "content": [*_kept_blocks(blocks, pieces)]})


def _kept_blocks(blocks: Sequence[Raw], pieces: Sequence[Kept]) -> Iterator[Raw]:
    for kept in pieces:
        own = [blocks[position] for position in kept.piece.blocks]
        if kept.edit and kept.piece.kind == "t":
            own[0] = edit_member(own[0], "content", kept.edit)
        elif kept.edit:
            own = wire.elements(edit_content(wire.encode(own), kept.edit))
        yield from own


def with_items(request: Request, items: Sequence[Item]) -> bytes:
    return wire.rebuild(request.fields, "messages", items).data


def write_request(model: Model, instructions: str, text: str, max_output: int) -> bytes:
    request: dict[str, Any] = {"model": model.name, "max_tokens": max_output}
    request |= {"system": instructions, "messages": [as_item("user", text)]}
    return msgspec.json.encode(request)
