"""Context providers: text from places that the operator's config names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Document:
    name: str
    text: str
    pinned: bool = False
    """Shown with every request, ahead of the passages that are chosen by relevance."""
    problem: str = ""
    """Why it has no text, such as a format that cannot be read. The caller is warned."""


class Provider(Protocol):
    def fetch(self) -> Sequence[Document]:
        """All that it has now. This runs on a thread, and raises if it fails."""
