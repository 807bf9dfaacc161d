"""The text in any part of a request or an answer, without the JSON that carries it.

It goes by the names of fields, which the dialects largely share, and takes an unknown field for
text. So a new kind of block is read before any dialect knows of it.
"""

import base64
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple

import msgspec

from proxy.dialects import wire
from proxy.dialects.content import CACHE_MARKERS
from proxy.extraction.extract import extract
from proxy.extraction.formats import READERS, TEXT_READERS

Kind = Literal["text", "thinking", "document", "call", "id", "file"]

_LABELS = ("role", "type", "object", "status", "phase", "media_type", "detail", "strict")
_SETTINGS = ("model", "tool_choice", "reasoning_effort", "effort", "verbosity", "service_tier")
_SEALED = ("signature", "thought_signature", "encrypted_content", "encrypted_index")
_OTHERS = ("include", "truncation", "finish_reason", "logprobs", "prompt_cache_retention")
_UNREAD = frozenset((*_LABELS, *_SETTINGS, *_SEALED, *_OTHERS, *CACHE_MARKERS))
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("thinking", "reasoning", "reasoning_content"), "thinking"),
    **dict.fromkeys(("document", "file", "input_file", "search_result"), "document"),
    **dict.fromkeys(("tool_use", "server_tool_use", "function_call", "tool_calls"), "call"),
    **dict.fromkeys(("id", "call_id", "tool_call_id", "tool_use_id", "file_id"), "id"),
}
"""By a block's type, or by a field's name."""
_ENCODED = ("data", "file_data", "url", "image_url")


class Readable(NamedTuple):
    """One string of a request or an answer."""

    kind: Kind
    text: str
    """That of a `file` is still base64: see `opened`."""
    filename: str = ""


def readable_in(value: Any, kind: Kind = "text") -> list[Readable]:
    """All the text in a decoded JSON value, in order."""
    found: list[Readable] = []
    try:
        _collect(value, kind, found)
    except RecursionError:
        return []
    return found


def _collect(value: Any, kind: Kind, found: list[Readable]) -> None:
    if isinstance(value, str):
        found.append(Readable(kind, value))
    elif isinstance(value, list):
        for element in value:
            _collect(element, kind, found)
    elif isinstance(value, dict):
        kind = _KINDS.get(str(value.get("type")), kind)
        for name, member in value.items():
            if not member or name in _UNREAD:
                continue
            if name in _ENCODED and _is_encoded(value, name):
                found.append(Readable("file", member, str(value.get("filename", ""))))
            elif name in ("input", "arguments") and isinstance(member, dict):
                found.append(Readable("call", msgspec.json.encode(member).decode()))
            elif name == "properties" and isinstance(member, dict):
                _collect([*map(list, member.items())], kind, found)
            else:
                _collect(member, _KINDS.get(name, kind), found)


def _is_encoded(block: dict[str, Any], name: str) -> bool:
    if not isinstance(block[name], str) or block.get("type") == "text":
        return False
    return name.endswith("data") or block[name].startswith("data:")


def opened(parts: list[Readable]) -> Iterator[Readable]:
    """The same, with each attached file as its text, if it has any. This may wait for a worker."""
    for part in parts:
        if part.kind != "file":
            yield part
        elif text := _file_text(part):
            yield Readable("document", text)


def _file_text(file: Readable) -> str:
    label, _, encoded = file.text.rpartition(",")
    if label.startswith(("data:image", "data:audio")) and not encoded.startswith("JVBERi"):
        return ""
    try:
        data = base64.b64decode(encoded + "==")
        suffix = ".pdf" if data.startswith(b"%PDF") else PurePosixPath(file.filename).suffix
        reader = READERS.get(suffix.lower())
        if reader and reader not in TEXT_READERS:
            return extract(data, reader).text
        return data.decode()
    except ValueError:  # it is no base64, or no text
        return ""


def role_of(item: Any) -> str:
    """The first letter of an item's role. One without a role is the model's, or else a result."""
    if not isinstance(item, dict):
        return "u"
    if role := item.get("role"):
        return "s" if role == "developer" else str(role)[0]
    return "t" if str(item.get("type")).endswith(("_output", "_response")) else "a"


def decoded(piece: bytes) -> Any:
    """A JSON value, or the fields in a stretch of a request that was cut between two values."""
    if (value := wire.load(piece, msgspec.json.decode)) is not None:
        return value
    fields = piece.strip().lstrip(b"{], \t\r\n")
    ending = {b":": b"null}", b"[": b"]}"}.get(fields[-1:], b"")
    return wire.load(b"{" + fields + ending, msgspec.json.decode)
