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
    """Why all or some of its text is missing, as for a scan. The caller is warned."""
    is_markdown: bool = False
    """Its `#` lines are headings, which say where a passage came from."""


def unread_among(documents: Sequence[Document]) -> list[str]:
    """The name and the cause of each problem."""
    return [f"{each.name} ({each.problem})" for each in documents if each.problem]


class Provider(Protocol):
    def fetch(self) -> Sequence[Document]:
        """All that it has now. This runs on a thread, and raises if it fails."""
