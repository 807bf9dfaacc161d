"""What the parts of a request cost, where they are not plain text."""

import base64
import contextlib
import io
import re
import struct
from math import ceil
from typing import Any

import imagesize
import msgspec

from proxy.core.model import Model
from proxy.dialects.pdfs import pdf_in
from proxy.extraction.formats import Extracted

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
_SEALED_FIELDS = frozenset(
    {"encrypted_content", "encrypted_index", "signature", "thought_signature"}
)

_BASE64 = re.compile(r"data:[\w/+.-]{1,100};base64,|[\w+/-]{2000}", re.ASCII)
_FILES = ("file", "input_file", "input_audio", "input_video", "audio_url", "video_url")


def schema_tokens(schema: object, model: Model) -> int:
    """A tool or output schema, as compact JSON: somewhat more than providers render it to."""
    if not schema:
        return 0
    return model.tokenizer.count(msgspec.json.encode(schema).decode()) + _SCHEMA_FRAMING


def without_deferred(tools: object) -> tuple[object, list[dict[str, Any]]]:
    """The tools that are in the prompt from the start, and those that a search has to load."""
    if not isinstance(tools, list):
        return tools, []
    shown, deferred = [], []
    for tool in tools:
        if isinstance(tool, dict) and tool.get("defer_loading"):
            deferred.append(tool)
        elif isinstance(tool, dict) and "tools" in tool:  # a namespace
            inside, hidden = without_deferred(tool["tools"])
            shown.append({**tool, "tools": inside})
            deferred += hidden
        else:
            shown.append(tool)
    return shown, deferred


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


def pdf_tokens(found: Extracted, model: Model) -> int:
    """Providers show the model both the text and a picture of each page."""
    if not found.pages:
        return _OPAQUE_MEDIA
    return found.pages * model.page_tokens + model.tokenizer.count(found.text)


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
        elif isinstance(value, str) and _BASE64.match(value):
            total += min(len(value) // 2, _OPAQUE_MEDIA)
        elif not isinstance(value, dict):
            texts.append(str(value))
        elif (size := _special_tokens(value, model)) is not None:
            total += size
        else:
            total += len(value) + sum(sealed_tokens(value.get(name)) for name in _SEALED_FIELDS)
            waiting += [member for name, member in value.items() if name not in _SEALED_FIELDS]
    return total + model.tokenizer.count(" ".join(texts))


def _special_tokens(part: dict[str, Any], model: Model) -> int | None:
    """The size of a picture, a recording, a file or sealed reasoning. None for any other part."""
    if pdf := pdf_in(part):
        return pdf_tokens(pdf.read(), model)
    kind, source = str(part.get("type")), part.get("source")
    source = source if isinstance(source, dict) else {}
    if kind == "image":
        return image_tokens(str(source.get("data", "")), None, model)
    if kind in ("input_image", "computer_screenshot", "image_generation_call"):
        image = part.get("image_url") or part.get("result")
        return image_tokens(str(image), part.get("detail"), model)
    if image := part.get("image_url"):
        described = image if isinstance(image, dict) else {"url": image}
        return image_tokens(str(described.get("url", "")), described.get("detail"), model)
    if kind in ("redacted_thinking", "reasoning.encrypted"):
        return sealed_tokens(part.get("data"))
    if kind == "thinking":
        # The signature holds the whole of it, where the text may be a summary or empty.
        shown = nested_tokens(part.get("thinking"), model)
        return max(shown, sealed_tokens(part.get("signature")))
    is_file = kind == "document" and source.get("type") not in ("text", "content")
    return _OPAQUE_MEDIA if is_file or kind.startswith(_FILES) else None
