"""A long text as numbered sections, which depend on nothing but the text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from proxy.core.conversation import Message
from proxy.text.framing import Frame, frame
from proxy.text.passages import code_blocks, spans, width_for

DOCUMENT_TOKENS = 1000
"""A message of this size holds a document."""

_SECTION_TOKENS = 600
_TITLE_LENGTH = 60
_HEADING = re.compile(
    r"^\ufeff?(?:#{1,6}[ \t]+(?P<marked>\S[^\n]{0,200})"
    r"|(?P<underlined>\w[^\n]{0,80})\n(?:={3,80}|-{3,80})[ \r]{0,9}"
    r"|(?P<named>(?:(?i:chapter|section|article|part|appendix) [\dIVXA-Z][\d.IVX]{0,7}\b"
    r"|第[\d一二三四五六七八九十百]{1,5}[章节条部]|[一二三四五六七八九十]{1,3}、)[^\n。]{0,60}(?<![.,;\r])\r?)"
    r"|(?:(?<=\n\n)|(?<=\n\r\n)|\A)"
    r"(?P<numbered>\d\d?(?:\.\d\d?){0,3}\.? [A-Z\u4e00-\u9fff][^\n.:。：]{0,60}))$",
    re.M,
)
_DEFINITION = re.compile(
    r"^(?:(?:async|export|pub) ){0,2}((?:def|class|function|func|fn) \w+)(?=[(:<]| [({])", re.M
)
_WORDY = re.compile(r"[\w\[][^\n]{0,80}")


class Section(NamedTuple):
    start: int
    stop: int
    title: str
    headed: bool
    """The title is the text's own heading, and not just the section's first words."""


def document_in(message: Message) -> tuple[str, Frame]:
    """A message's text less any instruction that a user put around it, and where that stands."""
    text = message.text
    if message.document:
        found = Frame(*message.document)
    else:
        found = frame(text) if message.role == "user" else Frame(0, len(text))
    return text[found.start : found.stop], found


def document_id(text: str) -> str:
    return sha256(text.strip().encode(errors="replace")).hexdigest()[:8]


def sections(text: str) -> list[Section]:
    """Sections that tile the text: one for each heading, or even parts where it has none."""
    titles = dict(_headings(text))
    first = next(iter(titles), len(text))
    # What precedes the first heading is a section too, unless it is only white space.
    titles = {0: "" if text[:first].strip() else titles.pop(first, "")} | titles
    width = width_for(text, _SECTION_TOKENS)
    starts = list(titles)
    found = []
    for start, stop in zip(starts, [*starts[1:], len(text)], strict=True):
        title = titles[start]
        if title and stop - start <= 5 * width:
            found.append(Section(start, stop, title, True))
            continue
        for first, last in spans(text[start:stop], width, 2 * width):
            words = _WORDY.search(text, start + first, start + last)
            name = title or _shortened(words[0] if words else "")
            found.append(Section(start + first, start + last, name, bool(title)))
    return found


def _headings(text: str) -> list[tuple[int, str]]:
    """Where each starts, and its title. In source code, `#` opens a comment and not a heading."""
    most = 100 + len(text) // 200
    definitions = list(islice(outside_code_blocks(_DEFINITION, text), most + 1))
    found = (
        definitions
        if definitions[2:]
        else list(islice(outside_code_blocks(_HEADING, text), most + 1))
    )
    # So many that they head nothing: these lines are the content.
    if len(found) > most:
        return []
    return [
        (each.start(), _shortened(each[each.lastindex or 0].strip("#*_ \t\r"))) for each in found
    ]


def outside_code_blocks(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    blocks = code_blocks(text)
    for found in pattern.finditer(text):
        block = bisect_right(blocks, (found.start(), len(text)))
        if not block or blocks[block - 1][1] <= found.start():
            yield found


def _shortened(title: str) -> str:
    title = " ".join(title.split())
    length = width_for(title, _TITLE_LENGTH // 4)
    return title if len(title) <= length else title[:length].rsplit(" ", 1)[0] + "…"
