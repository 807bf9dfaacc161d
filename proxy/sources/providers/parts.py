"""A document in parts, each of which knows the page, sheet and headings that it stands under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from proxy.retrieval.reading import Passage
from proxy.sources.providers import Document
from proxy.text.sections import outside_code_blocks

_HEADING = re.compile(r"^(#{1,6})[ \t]+(\S[^\n]*)", re.M)
_TABLE = re.compile(r"^(\|[^\n]*\n)\|[-:| ]+\n(?:\|[^\n]*\n?)*", re.M)
_LONGEST_TITLE = 100


@dataclass(frozen=True)
class DocumentPart:
    """What stands between one heading and the next."""

    document: int
    """Its document's position in the library."""
    name: str
    place: str
    """Such as `Page 3 > Refunds`."""
    body: str

    @property
    def indexed(self) -> str:
        """The text to search, in which the file's name and the headings count too."""
        return self._opening + self.body

    def quote(self, passage: Passage) -> str:
        """A passage of `indexed`. Rows of a table are whole, and come with their header."""
        start = max(passage.start - len(self._opening), 0)
        stop = max(passage.stop - len(self._opening), 0)
        for table in self._tables:
            if table.start() < stop < table.end():
                stop = self.body.find("\n", stop - 1) + 1 or len(self.body)
            if table.end(1) <= start < table.end():
                return table[1] + self.body[self.body.rfind("\n", 0, start) + 1 : stop]
        return passage.columns + self.body[start:stop]

    @property
    def _opening(self) -> str:
        return f"# {self.name} {self.place}".rstrip() + "\n\n"

    @cached_property
    def _tables(self) -> list[re.Match[str]]:
        return list(_TABLE.finditer(self.body))


def parts_of(document: Document, number: int) -> Iterator[DocumentPart]:
    text = document.text
    headings = list(outside_code_blocks(_HEADING, text)) if document.is_markdown else []
    stops = [*(heading.start() for heading in headings), len(text)]
    if opening := text[: stops[0]].strip("\n"):
        yield DocumentPart(number, document.name, "", opening)
    titles: dict[int, str] = {}
    for heading, following, stop in zip(headings, [*headings[1:], None], stops[1:], strict=False):
        level = len(heading[1])
        titles = {above: title for above, title in titles.items() if above < level}
        titles[level] = heading[2].rstrip("# ")[:_LONGEST_TITLE]
        body = text[heading.end() : stop].strip("\n")
        # A heading that leads to no deeper one, as on a title slide, is all there is to say.
        is_parent = following is not None and len(following[1]) > level
        if len(heading[2]) > _LONGEST_TITLE or not (body or is_parent):
            body = f"{heading[2]}\n\n{body}".rstrip()
        if body:
            yield DocumentPart(number, document.name, " > ".join(titles.values()), body)
