"""PDFs that a request holds as base64, in any dialect's kind of part."""

import base64
import re
from typing import Any, NamedTuple

from proxy.core.body import Item
from proxy.core.threads import before_blocking
from proxy.extraction.extract import extract
from proxy.extraction.formats import Extracted

# Every PDF opens with `%PDF`, whatever media type a client gives it.
_OPENING = "JVBERi"
_IN_JSON = re.compile(_OPENING.encode())
_DATA = re.compile(rf"(?:data:[^,]{{0,200}},)?(?={_OPENING})")
_LONGEST_NAME = 100


class InlinePdf(NamedTuple):
    """A PDF in one part of a message."""

    name: str
    encoded: str
    context: str
    """What the caller says of it, for the model to read."""

    def read(self) -> Extracted:
        """This waits for another process, so it must not run on the event loop."""
        before_blocking()
        try:
            data = base64.b64decode(self.encoded + "==")
        except ValueError:
            return Extracted(problem="not valid base64")
        return extract(data, "pdf")

    def as_text(self, found: Extracted) -> str:
        heading = f"The text of {self.name} (pages: {found.pages}). {self.context}".rstrip()
        return f"{heading}\n\n{found.text}\n"


def may_hold_pdf(item: Item) -> bool:
    return _IN_JSON.search(item) is not None


def pdf_in(part: object) -> InlinePdf | None:
    if not isinstance(part, dict):
        return None
    inner: Any = part.get("file") or part.get("source") or part.get("image_url") or part
    if not isinstance(inner, dict):
        return None
    data = inner.get("file_data") or inner.get("data") or inner.get("url")
    if not isinstance(data, str) or not (start := _DATA.match(data)):
        return None
    name = " ".join(str(inner.get("filename") or part.get("title") or "the PDF").split())
    return InlinePdf(name[:_LONGEST_NAME], data[start.end() :], str(part.get("context") or ""))
