"""What the parts of a request cost, where they are not plain text."""

import base64
import contextlib
import io
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import ceil
from typing import Any, TypeVar, cast

import imagesize
import msgspec

from proxy.core.body import Item, digest
from proxy.core.effort import expect_work
from proxy.core.memo import Memo
from proxy.core.model import Model
from proxy.dialects import wire

MESSAGE_FRAMING = 4
CALL_FRAMING = 6
REPLY_FRAMING = 3
_SCHEMA_FRAMING = 9
_LOW_DETAIL_IMAGE = 85
# For media whose size cannot be seen from here: a linked image, a file id, audio.
_OPAQUE_MEDIA = 1600
_HEADER_CHARACTERS = 262_144
# Encrypted reasoning is base64, so it has about this many characters for each token inside.
_SEALED_CHARACTERS = 5
_SEALED_FIELDS = frozenset({"encrypted_content", "encrypted_index", "signature"})

T = TypeVar("T")
_items: Memo[bytes, Any] = Memo(
    32_000_000,
    lambda read: sum(450 + 8 * each.tokens for each in (read if type(read) is tuple else (read,))),
)
_schemas: Memo[tuple[bytes, str], int] = Memo(10_000)


def terms_of(dialect: str, model: Model) -> bytes:
    """All that a count depends on, besides the content."""
    return f"{dialect} {model.tokenizer.name} {model.max_image_tokens}".encode()


def read_each(
    items: Sequence[Item],
    digests: Sequence[bytes],
    model: Model,
    dialect: str,
    read: Callable[[Item, bytes, Model, int], T],
) -> list[T]:
    """Read and count only the items that have not been seen before.

    `read` gives something with `tokens`, or a tuple of such things.
    """
    terms = terms_of(dialect, model)
    keys = [name + terms for name in digests]
    known = _items.get_many(keys)
    unseen = [index for index, each in enumerate(known) if each is None]
    expect_work(sum([len(items[index]) for index in unseen]))
    for index in unseen:
        known[index] = _items.put(keys[index], read(items[index], digests[index], model, index))
    return cast("list[T]", known)


def schema_tokens(fields: Mapping[str, msgspec.Raw], names: Iterable[str], model: Model) -> int:
    """Tool and output schemas, as compact JSON: somewhat more than providers render them to."""

    def count(name: str) -> int:
        expect_work(len(fields[name]))
        schema = wire.read(fields[name], Any, name)
        text = msgspec.json.encode(schema).decode()
        return model.tokenizer.count(text) + _SCHEMA_FRAMING if schema else 0

    total = 0
    for name in names:
        if name in fields:
            key = (digest(fields[name]), model.tokenizer.name)
            known = _schemas.get(key)
            total += _schemas.put(key, count(name)) if known is None else known
    return total


def image_tokens(source: str, detail: object, model: Model) -> int:
    """The most that any of the common formulas charges. `source` is a URL or base64 data."""
    if detail == "low":
        return _LOW_DETAIL_IMAGE
    width, height = _image_size(source)
    if width <= 0 or height <= 0:
        return _OPAQUE_MEDIA
    patches = ceil(width / 28) * ceil(height / 28)
    tiles = 85 + 170 * min(ceil(width / 512) * ceil(height / 512), 8)
    return min(max(patches, tiles), model.max_image_tokens)


def _image_size(source: str) -> tuple[int, int]:
    encoded = source[source.find(",", 0, 200) + 1 :][:_HEADER_CHARACTERS]
    with contextlib.suppress(ValueError, struct.error, AssertionError):
        start = base64.b64decode(encoded[: len(encoded) // 4 * 4], validate=True)
        width, height = imagesize.get(io.BytesIO(start))
        return int(width), int(height)
    return 0, 0


def opaque_tokens(part: object, model: Model) -> int:
    """Any other kind of part: its JSON, but no more than a linked image, as it may be base64."""
    text = msgspec.json.encode(part)[: _OPAQUE_MEDIA * 8].decode(errors="ignore")
    return min(model.tokenizer.count(text), _OPAQUE_MEDIA)


def sealed_tokens(sealed: object) -> int:
    return len(sealed) // _SEALED_CHARACTERS if isinstance(sealed, str) else 0


def nested_tokens(value: object, model: Model) -> int:
    """A block or item that the model reads in full, such as a document or a hosted tool's result.

    Its text counts as text, and the media inside it as media.
    """
    total, texts, waiting = 0, [], [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, list):
            waiting += value
        elif not isinstance(value, dict):
            texts.append(str(value))
        elif (size := _media_tokens(value, model)) is not None:
            total += size
        else:
            total += len(value) + sum(sealed_tokens(value.get(name)) for name in _SEALED_FIELDS)
            waiting += [member for name, member in value.items() if name not in _SEALED_FIELDS]
    return total + model.tokenizer.count(" ".join(texts))


def _media_tokens(part: dict[str, Any], model: Model) -> int | None:
    """The size of a part that is a picture, a recording or a file. None for any other."""
    kind, source = str(part.get("type")), part.get("source")
    source = source if isinstance(source, dict) else {}
    if kind == "image":
        return image_tokens(str(source.get("data", "")), None, model)
    if kind in ("input_image", "computer_screenshot", "image_generation_call"):
        image = part.get("image_url") or part.get("result")
        return image_tokens(str(image), part.get("detail"), model)
    if kind == "redacted_thinking":
        return sealed_tokens(part.get("data"))
    is_file = kind == "document" and source.get("type") not in ("text", "content")
    is_recording = kind.startswith(("input_audio", "input_video"))
    return _OPAQUE_MEDIA if is_file or is_recording or kind == "input_file" else None
