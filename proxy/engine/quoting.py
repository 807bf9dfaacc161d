"""Wrapping quoted text so that it reads as data."""

import re


def quoted(tag: str, intro: str, text: str) -> str:
    """Put `text` between tags that it can neither close nor open again."""
    if "<" in text:
        text = re.sub(rf"(?i)<(?=[\s/]{{0,40}}{tag})", "&lt;", text)
    return f"<{tag}>\n{intro}\n{text}\n</{tag}>"
