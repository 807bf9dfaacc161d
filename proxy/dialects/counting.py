"""What the parts of a request cost, where they are not plain text."""

import base64
import contextlib
import io
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import ceil
from typing import Any, cast

import imagesize
import msgspec

from proxy.core.body import Item, digest
from proxy.core.conversation import Message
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

_messages: Memo[bytes, Message] = Memo(48_000_000, lambda message: 300 + 4 * message.tokens)
_schemas: Memo[tuple[bytes, str], int] = Memo(10_000)


def read_each(
    items: Sequence[Item],
    digests: Sequence[bytes],
    model: Model,
    dialect: str,
    read: Callable[[Item, bytes, Model, int], Message],
) -> list[Message]:
    """Read and count only the messages that have not been seen before."""
    terms = f"{dialect} {model.tokenizer.name} {model.max_image_tokens}".encode()
    keys = [name + terms for name in digests]
    messages = _messages.get_many(keys)
    for index in [index for index, message in enumerate(messages) if message is None]:
        message = read(items[index], digests[index], model, index)
        messages[index] = _messages.put(keys[index], message)
    return cast("list[Message]", messages)


def schema_tokens(fields: Mapping[str, msgspec.Raw], names: Iterable[str], model: Model) -> int:
    """Tool and output schemas, as compact JSON: somewhat more than providers render them to."""

    def count(name: str) -> int:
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
