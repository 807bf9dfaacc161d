"""Server-sent events."""

import re
from collections.abc import Iterator

import msgspec

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


def event_data(stream: bytes) -> Iterator[bytes]:
    """The data of each event, comments aside."""
    events = _BLANK_LINE.split(stream) if b"\r" in stream else stream.split(b"\n\n")
    for event in events:
        if event.startswith(b"data:") and b"\n" not in event:
            yield event[5:].strip()
        elif lines := [line[5:] for line in event.splitlines() if line.startswith(b"data:")]:
            yield b"\n".join(lines).strip()


def event(data: object, name: str = "") -> bytes:
    label = f"event: {name}\n".encode() if name else b""
    return b"%bdata: %b\n\n" % (label, msgspec.json.encode(data))
