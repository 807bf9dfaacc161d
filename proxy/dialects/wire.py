"""Reading and writing JSON piecemeal, so that what is not needed keeps its original text."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Raw

from proxy.core.answer import Answer, Usage
from proxy.core.body import Body, Item
from proxy.core.errors import BadRequest

Fields = dict[str, Raw]
Json = dict[str, Any]

_fields = msgspec.json.Decoder(Fields)
_items = msgspec.json.Decoder(list[Raw])
_object = msgspec.json.Decoder(Json).decode
_NOTHING = (Raw(b"null"), Raw(b"[]"), Raw(b'""'))
_SURROGATE_ESCAPE = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE
)


def mend(data: bytes) -> bytes:
    """Replace each half of an emoji, keeping all offsets.

    Clients that cut strings by length send these. Providers accept them, and msgspec does not.
    """
    return _SURROGATE_ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", data)


def load[T](data: bytes, decode: Callable[[bytes], T]) -> T | None:
    """Read JSON that an upstream wrote, or give None."""
    try:
        try:
            return decode(data)
        except msgspec.DecodeError:
            return decode(mend(data))
    except ValueError, RecursionError, msgspec.DecodeError:
        return None


def load_object(data: bytes) -> Json:
    """An object that an upstream wrote, or an empty one."""
    return load(data, _object) or {}


def error_text(error: object) -> str:
    """The message in the `error` member of a response."""
    return str((error.get("message") or error) if isinstance(error, dict) else error or "")


def failure(body: bytes, error: str, usage: Usage | None = None) -> Answer:
    """A response that holds no answer. If it names no error either, its start is quoted."""
    return Answer(body, "error", usage=usage, error=error or body[:500].decode(errors="replace"))


def read(value: Item, kind: Any, name: str) -> Any:
    """Decode one value of a request, naming it if it has the wrong shape.

    As many upstreams do, this takes `"100"` for a number and `0` for false.
    """
    try:
        return msgspec.json.decode(value, type=kind, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _invalid(name, error) from None


def convert(value: object, kind: Any, name: str) -> Any:
    """The same for a value that is decoded already."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise _invalid(name, error) from None


def _invalid(name: str, error: Exception) -> BadRequest:
    problem = str(error).replace("`$", f"`{name}")
    return BadRequest(f"`{name}` is not valid: {problem}.", param=name)


def field(fields: Mapping[str, Raw], name: str, kind: Any) -> Any:
    """A top-level field, or None when it is absent."""
    return read(fields[name], kind, name) if name in fields else None


def object_in(fields: Mapping[str, Raw], name: str) -> Json:
    """A top-level field if it is an object, and otherwise an empty one."""
    return load_object(bytes(fields[name])) if name in fields else {}


def is_set(fields: Mapping[str, Raw], name: str) -> bool:
    return name in fields and fields[name] not in _NOTHING


def encode(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))


def is_list(value: Raw) -> bool:
    return memoryview(value)[0] == ord("[")


def members(item: Item) -> Fields:
    """An object's members, each still as its original text."""
    return _fields.decode(item)


def elements(item: Item) -> list[Raw]:
    return _items.decode(item)


def rebuild(fields: Mapping[str, Raw], key: str, items: Sequence[Item]) -> Body:
    """The request with other items under `key`. Every other value keeps its place and text."""
    # No JSON text holds a raw NUL, so it can mark the spot.
    head, _, tail = msgspec.json.encode({**fields, key: Raw(b"\0")}).partition(b"\0")
    return Body.joined(head + b"[", items, b"]" + tail)


def with_fields(data: bytes, **changes: object) -> bytes:
    """A request with some top-level fields set."""
    return msgspec.json.encode({**(load(data, members) or {}), **changes})
