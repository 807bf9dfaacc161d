"""How much one request may hold. Reading JSON can take 30 times its size in memory."""

from collections.abc import Sized

from proxy.core.errors import TooLarge

MOST_MESSAGES = 100_000
MOST_VALUES = 1_000_000
SURELY_WITHIN = 2 * MOST_VALUES
"""Each value takes two bytes or more, so those of a body of this size need no counting."""

_SLICE = 1 << 18
# Each value in a list or an object follows a comma or the opening bracket.
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'",[{'))


def check_values(data: bytes) -> None:
    """Count a body's JSON values without building them."""
    if count_values(data, MOST_VALUES) > MOST_VALUES:
        raise TooLarge(f"The request body is over the limit of {MOST_VALUES:,} JSON values.")


def check_messages(messages: Sized) -> None:
    if len(messages) > MOST_MESSAGES:
        raise TooLarge(
            f"The request has {len(messages):,} messages, over the limit of {MOST_MESSAGES:,}."
        )


def count_values(data: bytes, enough: int, step: int = _SLICE) -> int:
    """The commas and opening brackets outside strings, until there are more than `enough`."""
    count, in_string, escape = 0, 0, b""
    # Slices bound the memory used, and let other threads run in between.
    for start in range(0, len(data), step):
        text = (escape + data[start : start + step]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if text.endswith(b"\\") else b""
        parts = text.translate(None, _NOT_STRUCTURE).split(b'"')
        count += sum(map(len, parts[in_string::2]))
        in_string = (in_string + len(parts) - 1) % 2
        if count > enough:
            break
    return count
