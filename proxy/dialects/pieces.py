"""Pieces: what every dialect reads its items into.

In chat an item is one piece. In Messages one item can hold several tool results, and in Responses
one step of the assistant takes several items. `grouping.py` makes messages of the pieces.
"""

import re
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from proxy.core.body import digest
from proxy.core.conversation import Message, Pictures, Role, ToolCall
from proxy.core.model import Model
from proxy.core.protocols import Places
from proxy.core.redaction import Credential
from proxy.dialects import counting
from proxy.dialects.content import CACHE_MARKERS, is_picture, text_of
from proxy.dialects.credentials import credentials_in
from proxy.dialects.opening import HeldPdf, pdfs_of
from proxy.dialects.pdfs import pdf_in
from proxy.text.forms import form_of

Kind = Literal["s", "u", "t", "m", "w", "a", "r", "x", "k", "c"]
"""What a piece is. A list of pieces is a string of these letters, which patterns can read.

s  a system message
u  a user message
t  a tool's result
m  a whole message of the assistant
w  words of the assistant: a whole message if more such follow, and otherwise like `a`
a  a part of the assistant's step, which joins the parts next to it
r  reasoning, which belongs with the piece after it
x  a piece with no role, which goes wherever the next message goes
k  a standing piece, such as a change of tools, which no cut removes
c  a provider's compaction of earlier history; the newest one is standing
"""
ROLES: dict[str, Role] = {
    "s": "system",
    "u": "user",
    "t": "tool",
    "m": "assistant",
    "w": "assistant",
    "a": "assistant",
    "r": "assistant",
}
_REFERENCES = ("tool_use_id", "tool_id", "caller_id", "approval_request_id")
_NO_PICTURES = Pictures()
_TOOL_NAME = re.compile(r'"tool_name":"([^"]+)"')


class Piece(msgspec.Struct, frozen=True, gc=False):
    """The smallest part of a request that is kept or dropped."""

    kind: Kind
    message: Message
    blocks: tuple[int, ...] = ()
    """Which blocks of its item's content it is made of, where an item has several pieces."""
    credentials: tuple[Credential, ...] = ()
    is_unreadable: bool = False
    loads: tuple[str, ...] = ()
    """The deferred tools that it loads."""
    places: Places = ()
    """Where its text stands in its item, if its message is only an outline: see `outlines.py`."""

    @property
    def tokens(self) -> int:
        return self.message.tokens


class PieceReader:
    """Reads and counts one piece, a part at a time. Every dialect counts through this."""

    def __init__(self, kind: Kind, model: Model, call_id: object = "", name: str = "") -> None:
        self._kind, self._model, self._call_id, self._name = kind, model, str(call_id or ""), name
        self._parts: list[str] = []
        self._media: list[str] = []
        self._calls: list[ToolCall] = []
        self._opaque: list[object] = []
        self._overhead = counting.MESSAGE_FRAMING + (model.tokenizer.count(name) + 1 if name else 0)
        self._pictures = _NO_PICTURES
        self._pdfs: list[HeldPdf] = []
        self._ids: list[str] = []
        self._refers_to: list[str] = []
        self._loads: list[str] = []
        self.blocks: list[int] = []
        self.expires = False
        """It is a system message that holds for one turn."""

    def add_content(self, content: object) -> None:
        """Text, or a list of parts of any type."""
        if not content:
            return
        for part in content if isinstance(content, list) else [content]:
            if (text := text_of(part)) is not None:
                self._parts.append(text)
            elif isinstance(part, dict):
                kind = str(part.get("type", "attachment"))
                label, tokens = kind.removeprefix("input_").removesuffix("_url"), None
                if pdf := pdf_in(part):
                    found = pdf.read()
                    tokens = counting.pdf_tokens(found, self._model)
                    self._pdfs.append(HeldPdf.of(pdf, found, tokens, len(self._parts)))
                self.add_opaque(part, label, tokens)

    def add_opaque(self, value: dict[str, Any], label: str = "", tokens: int | None = None) -> None:
        """Something that a plan can neither read nor edit."""
        value = {name: member for name, member in value.items() if name not in CACHE_MARKERS}
        if not value:
            return
        self._opaque.append(value)
        if label:
            self._media.append(label[:40])
        if tokens is None:
            tokens = counting.nested_tokens(value, self._model)
        self._overhead += tokens
        self.add_links(value)
        if is_picture(value):
            number, before, size = self._pictures
            size += len(msgspec.json.encode(value))
            self._pictures = Pictures(number + 1, before + tokens, size)

    def add_links(self, value: dict[str, Any]) -> None:
        """Note the ids that a block or an item gives and names, and any tools that it loads."""
        caller = value.get("caller")
        named = [value.get(name) for name in _REFERENCES]
        named += [caller.get(name) for name in _REFERENCES] if isinstance(caller, dict) else []
        self._refers_to += [name for name in named if isinstance(name, str)]
        if isinstance(given := value.get("id"), str):
            self._ids.append(given)
        if value.get("type") in ("tool_reference", "tool_search_output"):
            self._loads.append(str(value.get("tool_name", "")))
        elif value.get("type") == "tool_search_tool_result":
            self._loads += _TOOL_NAME.findall(msgspec.json.encode(value).decode())

    def add_call(self, call_id: object, name: object, arguments: object) -> None:
        if not isinstance(arguments, str):
            arguments = msgspec.json.encode(arguments).decode()
        call = ToolCall(str(call_id or ""), str(name), arguments)
        self._calls.append(call)
        count = self._model.tokenizer.count
        self._overhead += counting.CALL_FRAMING + count(call.name) + count(call.arguments)

    def finish(self) -> Piece:
        # Clients move their cache markers on every turn, which must not make this a new message.
        meaning = [self._kind, self._parts, self._calls, self._call_id, self._opaque]
        if self._name:
            meaning.append(self._name)
        overhead = self._overhead + max(len(self._parts) - 1, 0)
        role = ROLES.get(self._kind, "user")
        form, blocks = form_of(role, self._parts, self._calls)
        message = Message(
            role=role,
            parts=tuple(self._parts),
            digest=digest(msgspec.json.encode(meaning)),
            tokens=overhead + sum(map(self._model.tokenizer.count, self._parts)),
            overhead=overhead,
            calls=tuple(self._calls),
            call_id=self._call_id,
            media=tuple(self._media),
            name=self._name,
            form="e" if self.expires and role == "system" else form,
            blocks=blocks,
            pictures=self._pictures,
            ids=tuple(self._ids),
            refers_to=tuple(self._refers_to),
            loads_tools=bool(self._loads),
            from_agent="agent_message" in self._media,
        )
        if self._pdfs and self._kind in "ut":
            pdfs = pdfs_of(message, self._pdfs, self._model.tokenizer)
            message = replace(message, pdfs=pdfs)
        credentials = credentials_in(self._opaque, "item") if self._opaque else ()
        is_words = self._kind == "a" and not (self._calls or self._opaque or self._ids)
        kind: Kind = "w" if is_words else self._kind
        return Piece(kind, message, tuple(self.blocks), credentials, loads=tuple(self._loads))
