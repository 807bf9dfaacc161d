"""Reading and rewriting Messages requests."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal

import msgspec
from msgspec import Raw

from proxy.core.body import Body, Item
from proxy.core.model import Model
from proxy.core.plan import Edit, Plan
from proxy.core.protocols import Request
from proxy.dialects import breakpoints, thinking, wire
from proxy.dialects.content import RenderedItem, as_item, edit_content, edit_member, text_of
from proxy.dialects.grouping import Kept, Regrouped
from proxy.dialects.pieces import Kind, Piece, PieceReader
from proxy.dialects.reader import RequestReader
from proxy.dialects.wire import Json

_KINDS: dict[str, Kind] = {"system": "s", "user": "u", "assistant": "a"}
_LEAST_THINKING = 1024
_STANDING: dict[str, Kind] = {"compaction": "c", "tool_addition": "k", "tool_removal": "k"}


class _Message(msgspec.Struct):
    role: Literal["system", "user", "assistant"]
    content: str | list[Json] = []
    """A system message may have only settings."""
    clear_at: Any = None


class MessagesRequests(RequestReader):
    name = "messages"
    list_field = "messages"
    system_field = "system"
    schema_fields = ("tools", "output_config")
    output_limits = ("max_tokens",)

    def hidden_by(self, request: Request) -> str:
        return "thread" if wire.is_set(request.fields, "thread") else ""

    def is_compaction(self, request: Request) -> bool:
        return wire.is_set(request.fields, "compaction")

    def read_item(self, item: Any, model: Model, name: str) -> tuple[Piece, ...]:
        return _pieces(wire.convert(item, _Message, name), model)

    def takes_breakpoints(self, model: Model) -> bool:
        return True

    def render(self, request: Request, plan: Plan, model: Model) -> Body:
        system, fields = self.system_items(request), self.fields_for(request, plan)
        entries = _entries(Regrouped.of(plan).item_at, plan)
        if plan.added("system") and not plan.conversation.lead:
            system = [as_item("system", plan.added("system"))]
            entries.insert(0, (-1, system[0]))
        if plan.max_output:
            _lower_thinking_budget(fields, plan.max_output)
        if model.binds_thinking:
            entries = thinking.allow_edits(entries, fields)
        if model.breakpoint == "cache_control":
            breakpoints.place(entries, fields, plan, breakpoints.ANTHROPIC)
        if system:
            fields["system"] = wire.members(entries.pop(0)[1])["content"]
        return wire.rebuild(fields, "messages", [item for _, item in entries])

    def headers_for(self, body: Body, given: Mapping[str, str]) -> dict[str, str]:
        return thinking.beta_header(body, given)

    def write_request(self, model: str, instructions: str, text: str, **fields: object) -> bytes:
        request = {"model": model, "system": instructions, "messages": [as_item("user", text)]}
        return msgspec.json.encode(request | fields)


def _pieces(message: _Message, model: Model) -> tuple[Piece, ...]:
    """Each tool result and each standing block is a piece, and all else makes one more."""
    blocks = [{"text": message.content}] if isinstance(message.content, str) else message.content
    readers, results, rest = [], [], []
    for position, block in enumerate(blocks):
        kind = str(block.get("type"))
        if kind == "tool_result":
            reader = PieceReader("t", model, block.get("tool_use_id"))
            reader.add_content(block.get("content"))
            results.append(reader)
        elif kind in _STANDING:
            reader = PieceReader(_STANDING[kind], model)
            reader.add_opaque(block, kind)
        else:
            rest.append(position)
            continue
        reader.blocks.append(position)
        readers.append(reader)

    if results and not any(_is_speech(blocks[position]) for position in rest):
        for position in rest:
            results[-1].add_opaque(blocks[position])
        results[-1].blocks += rest
    elif rest or not readers:
        readers.append(PieceReader(_KINDS[message.role], model))
        readers[-1].blocks += rest
        readers[-1].expires = message.clear_at not in (None, "never")
        for position in rest:
            _add_block(readers[-1], blocks[position])
    return tuple(reader.finish() for reader in readers)


def _is_speech(block: Json) -> bool:
    """Agents put tagged reminders and screenshots after tool results. They are not a new task."""
    text = (text_of(block) or "").strip()
    return bool(text) and not (text.startswith("<") and text.endswith(">"))


def _add_block(reader: PieceReader, block: Json) -> None:
    kind = block.get("type")
    if kind == "tool_use":
        reader.add_call(block.get("id"), block.get("name"), block.get("input"))
        reader.add_links(block)
    elif kind in ("thinking", "redacted_thinking"):
        reader.add_opaque(block)
    else:
        reader.add_content([block])


def _lower_thinking_budget(fields: wire.Fields, max_output: int) -> None:
    """Keep it below the output limit. A change costs the cache, so it moves in large steps."""
    config = wire.object_in(fields, "thinking")
    budget = config.get("budget_tokens")
    if isinstance(budget, int) and budget >= max_output:
        lowered = 2 ** int(math.log2(max(max_output // 2, 1)))
        is_possible = max_output > _LEAST_THINKING
        config |= {"budget_tokens": max(lowered, _LEAST_THINKING)}
        fields["thinking"] = wire.encode(config if is_possible else {"type": "disabled"})


def _entries(item_at: Callable[[int], Item], plan: Plan) -> list[RenderedItem]:
    view = Regrouped.of(plan)
    entries: list[RenderedItem] = []
    tool_changes: list[Item] = []
    after_user = False
    for index, group in groupby(view.kept(plan), lambda kept: kept.item):
        pieces, item = list(group), item_at(index)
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
    if "content" not in members or not wire.is_list(members["content"]):
        return edit_member(item, "content", pieces[0].edit) if pieces[0].edit else item
    blocks = wire.elements(members["content"])
    return wire.encode({**members, "content": [*_kept_blocks(blocks, pieces)]})


def _kept_blocks(blocks: Sequence[Raw], pieces: Sequence[Kept]) -> Iterator[Raw]:
    for kept in pieces:
        own = [blocks[position] for position in kept.piece.blocks]
        if kept.edit and kept.piece.kind == "t":
            own[0] = edit_member(own[0], "content", kept.edit)
            if kept.edit.hides_pictures:
                beside = edit_content(wire.encode(own[1:]), Edit(hides_pictures=True))
                own[1:] = wire.elements(beside)
        elif kept.edit:
            own = wire.elements(edit_content(wire.encode(own), kept.edit))
        yield from own
