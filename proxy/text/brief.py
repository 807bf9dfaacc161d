"""A text as one short line."""

_LONGEST_LINE = 140


def brief(text: str, characters: int = _LONGEST_LINE) -> str:
    """On one line, and cut off if it is long."""
    line = " ".join(text[: 2 * characters].split())
    return line if len(text) <= characters else line[:characters] + "…"
