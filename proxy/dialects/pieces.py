"""The engine's view of a dialect whose items are not one message each.

An item is read into pieces, and pieces are grouped into messages. In Messages one item can hold
several tool results; in Responses one step of the assistant takes several items.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, Literal, NamedTuple, cast

import msgspec

from proxy.core.body import Item, digest, digest_each
from proxy.core.conversation import Conversation, Message, Role, ToolCall
from proxy.core.memo import Memo
from proxy.core.model import Model
from proxy.core.plan import Edit, Plan
from proxy.core.protocols import Request
from proxy.dialects import counting
from proxy.dialects.content import text_of

Kind = Literal["s", "u", "a", "t", "r", "x", "k", "c"]
"""A role's first letter, or one of these:

r  reasoning, which belongs with the piece after it
x  a piece with no role, which goes wherever the next message goes
k  a standing piece, such as a change of tools, which no cut removes
c  a provider's compaction of earlier history; the newest one is standing
"""
_ROLES: dict[str, Role] = {
    "s": "system",
    "u": "user",
    "a": "assistant",
    "r": "assistant",
    "t": "tool",
}
# One message: a piece with a role, or a run of the assistant's, after any that have no role.
_GROUP = re.compile(r"[xk]*+(?:[sut]|(?:[xk]*+(?:a|rx?))++)(?:[xk]++$)?|[xk]+")
_NEEDS_GROUPING = re.compile("[rxkc]|aa")
# What a compaction endpoint returns, which has to be replayed whole.
_COMPACTED_OPENING = re.compile("[su]*c")
MARKERS = ("cache_control", "prompt_cache_breakpoint")

_merged: Memo[bytes, Message] = Memo(8_000_000, lambda message: 450 + 8 * message.tokens)


class Piece(msgspec.Struct, frozen=True, gc=False):
    kind: Kind
    message: Message
    blocks: tuple[int, ...] = ()
    """Which blocks of its item's content it is made of, where an item has several pieces."""

    @property
    def tokens(self) -> int:
        return self.message.tokens


class Draft:
    """A piece that is being read."""

    def __init__(self, kind: Kind, model: Model, call_id: object = "") -> None:
        self._kind, self._model, self._call_id = kind, model, str(call_id or "")
        self._parts: list[str] = []
        self._media: list[str] = []
        self._calls: list[ToolCall] = []
        self._unseen: list[object] = []
        self.overhead = counting.MESSAGE_FRAMING
        self.blocks: list[int] = []

    def add_content(self, content: object) -> None:
        for part in content if isinstance(content, list) else [content] if content else []:
            if (text := text_of(part)) is not None:
                self._parts.append(text)
            elif isinstance(part, dict):
                self.add_opaque(part, str(part.get("type", "attachment")).removeprefix("input_"))

    def add_opaque(self, value: dict[str, Any], label: str = "", tokens: int | None = None) -> None:
        """Something that a plan can neither read nor edit."""
        value = {name: member for name, member in value.items() if name not in MARKERS}
        self._unseen.append(value)
        self._media += [label[:40]] * bool(label)
        self.overhead += counting.nested_tokens(value, self._model) if tokens is None else tokens

    def add_call(self, call_id: object, name: object, arguments: object) -> None:
        if not isinstance(arguments, str):
            arguments = msgspec.json.encode(arguments).decode()
        call, count = (
            ToolCall(str(call_id or ""), str(name), arguments),
            self._model.tokenizer.count,
        )
        self._calls.append(call)
        self.overhead += counting.CALL_FRAMING + count(call.name) + count(call.arguments)

    def finish(self) -> Piece:
        # Clients move their cache markers on every turn, which must not make this a new message.
        meaning = (self._kind, self._parts, self._calls, self._call_id, self._unseen)
        overhead = self.overhead + max(len(self._parts) - 1, 0)
        message = Message(
            role=_ROLES.get(self._kind, "user"),
            parts=tuple(self._parts),
            digest=digest(msgspec.json.encode(meaning)),
            tokens=overhead + sum(map(self._model.tokenizer.count, self._parts)),
            overhead=overhead,
            calls=tuple(self._calls),
            call_id=self._call_id,
            media=tuple(self._media),
        )
        return Piece(self._kind, message, tuple(self.blocks))


class Kept(NamedTuple):
    """A piece that a plan keeps."""

    position: int
    item: int
    message: int
    piece: Piece
    edit: Edit | None


class Regrouped(Conversation):
    """A conversation that knows which pieces of which items its messages are."""

    __slots__ = ("_items", "_kinds", "_pieces", "_starts", "readings")

    def __init__(self, readings: Sequence[tuple[Piece, ...]], extra: int, terms: bytes) -> None:
        self.readings = readings
        """The pieces of each item."""
        self._pieces = pieces = list(chain.from_iterable(readings))
        self._items: Sequence[int] = range(len(pieces))
        if len(pieces) > len(readings):
            self._items = [item for item, reading in enumerate(readings) for _ in reading]
        self._kinds = kinds = "".join([piece.kind for piece in pieces])
        self._starts: Sequence[int] = range(len(pieces) + 1)
        messages = [piece.message for piece in pieces]
        if _NEEDS_GROUPING.search(kinds):
            self._kinds = kinds = _with_compactions_settled(kinds)
            self._starts = [group.start() for group in _GROUP.finditer(kinds)] + [len(kinds)]
            extra += sum(pieces[standing.start()].tokens for standing in re.finditer("k", kinds))
            messages = [
                messages[start]
                if stop - start == 1 and kinds[start] != "k"
                else _merge(messages[start:stop], kinds[start:stop], terms)
                for start, stop in pairwise(self._starts)
            ]
        super().__init__(messages, extra)

    @classmethod
    def of(cls, plan: Plan) -> "Regrouped":
        return cast("Regrouped", plan.conversation)

    def kept(self, plan: Plan) -> list[Kept]:
        """What a plan keeps, in order, with each message's edit shared out among its pieces."""
        edits, starts, pieces, items = plan.edits(), self._starts, self._pieces, self._items
        kept = []
        for index in plan.kept:
            positions = range(starts[index], starts[index + 1])
            shares = dict(self._share(edits[index], positions)) if index in edits else {}
            kept += [Kept(at, items[at], index, pieces[at], shares.get(at)) for at in positions]
        if "k" not in self._kinds:
            return kept
        standing = [
            Kept(at, items[at], index, pieces[at], None)
            for index in plan.dropped
            for at in range(starts[index], starts[index + 1])
            if self._kinds[at] == "k"
        ]
        return sorted(kept + standing, key=lambda each: each.position)

    def _share(self, edit: Edit, positions: range) -> Iterator[tuple[int, Edit]]:
        spoken = [at for at in positions if self._kinds[at] in "suat"]
        texts = edit.parts
        for at in spoken:
            message, own = self._pieces[at].message, None
            if texts is not None:
                own, texts = texts[: len(message.parts)], texts[len(message.parts) :]
                # An item cannot be empty, and removing it could leave reasoning with no successor.
                if own and not any(own) and not (message.calls or edit.before):
                    own = ("…", *own[1:])
            share = Edit(edit.before * (at == spoken[0]), own, edit.after * (at == spoken[-1]))
            if any(share):
                yield at, share


def regroup(
    request: Request,
    model: Model,
    dialect: str,
    system: Sequence[Item],
    schema_fields: Iterable[str],
    read: Callable[[Item, bytes, Model, int], tuple[Piece, ...]],
) -> Regrouped:
    """Read a request. `system` is its top-level system prompt, if any, in the form of an item."""
    readings = counting.read_each(system, digest_each(system), model, dialect, read)
    readings += counting.read_each(request.items, request.digests, model, dialect, read)
    extra = counting.schema_tokens(request.fields, schema_fields, model) + counting.REPLY_FRAMING
    return Regrouped(readings, extra, counting.terms_of(dialect, model))


def _with_compactions_settled(kinds: str) -> str:
    if opening := _COMPACTED_OPENING.match(kinds) if kinds.count("c") == 1 else None:
        kinds = opening[0].replace("u", "k") + kinds[opening.end() :]
    return kinds.replace("c", "x", kinds.count("c") - 1).replace("c", "k")


def _merge(members: Sequence[Message], kinds: str, terms: bytes) -> Message:
    names = b"".join([member.digest for member in members])
    key = b"%b %b %b" % (names, kinds.encode(), terms)
    if known := _merged.get(key):
        return known
    # Standing pieces are counted with the tools, as they outlive the message.
    counted = [member for member, kind in zip(members, kinds, strict=True) if kind != "k"]
    spoken = [member for member, kind in zip(members, kinds, strict=True) if kind in _ROLES]
    tokens = sum(member.tokens for member in counted)
    message = Message(
        role=spoken[0].role if spoken else "user",
        parts=_joined(member.parts for member in spoken),
        digest=digest(names),
        tokens=tokens,
        overhead=tokens - sum(member.tokens - member.overhead for member in spoken),
        calls=_joined(member.calls for member in spoken),
        call_id=spoken[0].call_id if spoken else "",
        media=_joined(member.media for member in members),
    )
    return _merged.put(key, message)


def _joined(tuples: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(chain.from_iterable(tuples))
