"""Reading messages as passages, each with what is needed to rank it and to quote it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from proxy.core.conversation import Message, own_spans
from proxy.core.model import Tokenizer
from proxy.core.transcript import full_text
from proxy.retrieval.dates import Date, stamps
from proxy.text.passages import spans, width_for
from proxy.text.sections import DOCUMENT_TOKENS, document_id, document_in, sections
from proxy.text.tables import headers

REMARK_TOKENS = 200
"""A message of this size is no longer a remark."""

_PASSAGE_TOKENS = 80
_JSON_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|.)")
_SPEAKER = re.compile(r"([^\W\d_]\w{1,19})(?: \w{1,20})?(?:: |：)")


class Passage(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """A piece of a message, small enough to be ranked and quoted on its own."""

    source: int
    """Which of the indexed messages it is from."""
    start: int
    stop: int
    text: str = ""
    """As it is quoted: a message's last passage ends in a line break."""
    tokens: int = 0
    last: bool = False
    date: Date | None = None
    stamp: int = 0
    """The length of the date stamp that it opens with, if any."""
    speaker: str = ""
    """The name that the message or its text gives, in lower case."""
    document: str = ""
    section: int = 0
    title: str = ""
    """The heading that it stands under."""
    columns: str = ""
    """The header row of the table that it continues."""
    in_call: bool = False
    """It is from the message's tool calls, and not from its text."""

    @property
    def wording(self) -> str:
        """The text to match: without its date stamp, and with a call's JSON escapes undone."""
        if self.in_call:
            return _JSON_ESCAPE.sub(_unescaped, self.text)
        return self.text[self.stamp :]


def read(message: Message, source: int, date: Date | None, tokenizer: Tokenizer) -> list[Passage]:
    """The passages of a message. `date` is the last that the conversation gave before it."""
    if message.role == "system" or message.form == "n":
        return []
    if not message.calls:
        return _said(message, message.text.rstrip(), source, date, tokenizer)
    whole = full_text(message)
    # The line break before the calls ends the text.
    start = len(message.text) + 1 if message.text else 0
    said = _said(message, whole[:start], source, date, tokenizer)
    if said:
        date = said[-1].date
        ending = whole[said[-1].start : start]
        said[-1] = replace(said[-1], text=ending, tokens=tokenizer.count(ending), last=False)
    calls = Passage(source, start, len(whole), date=date, in_call=True)
    return [*said, *_divided(whole, calls, _PASSAGE_TOKENS, tokenizer)]


def _said(
    message: Message, text: str, source: int, date: Date | None, tokenizer: Tokenizer
) -> list[Passage]:
    """The passages of a message's text."""
    if not text.strip():
        return []
    is_document = message.tokens - message.overhead >= DOCUMENT_TOKENS
    # The dates in a log or a tool's output are not those of the conversation.
    found = [] if message.role == "tool" else stamps(text[:100] if is_document else text)
    stamped = {stamp.start: stamp for stamp in found}
    if is_document:
        document, (before, after) = document_in(message)
        parts = [Passage(source, 0, before)]
        parts += _outlined(document, source, before)
        parts += [Passage(source, after, len(text))]
    else:
        starts = sorted({0, *stamped})
        parts = [Passage(source, *span) for span in pairwise([*starts, len(text)])]

    if inserts := message.inserts:
        parts = _within(parts, list(own_spans(text, inserts)))

    passages: list[Passage] = []
    # A long reply explains one thing at length, so finer pieces of it would only cost time.
    is_wordy = message.role == "assistant" and message.tokens >= REMARK_TOKENS and not is_document
    size = _PASSAGE_TOKENS * (2 if is_wordy else 1)
    for part in parts:
        stamp = stamped.get(part.start)
        date = stamp.date if stamp else date
        is_speech = message.role != "tool" and not is_document
        named = speaker_of(text, stamp.stop if stamp else part.start) if is_speech else ""
        speaker = named or message.name.lower()
        length = stamp.stop - stamp.start if stamp else 0
        passages += _divided(
            text, replace(part, date=date, speaker=speaker, stamp=length), size, tokenizer
        )
    tabled = zip(passages, headers(passage.text for passage in passages), strict=True)
    return [replace(passage, columns=header) if header else passage for passage, header in tabled]


def speaker_of(text: str, at: int) -> str:
    """The first name in a label such as `Ann Lee: `, if one stands there, in lower case."""
    named = _SPEAKER.match(text, at)
    return named[1].lower() if named else ""


def _unescaped(escape: re.Match[str]) -> str:
    """The character that `\\uXXXX` stands for. Any other escape only parts two words."""
    return chr(int(escape[1], 16)) if escape[1] else " "


def _outlined(text: str, source: int, offset: int) -> list[Passage]:
    """A document's sections, as passages that are yet to be divided."""
    name = document_id(text)
    return [
        Passage(
            source,
            offset + section.start,
            offset + section.stop,
            document=name,
            section=number,
            title=section.title if section.headed else "",
        )
        for number, section in enumerate(sections(text), 1)
    ]


def _divided(text: str, part: Passage, size: int, tokenizer: Tokenizer) -> Iterator[Passage]:
    """One part of a message's text, in pieces small enough to be chosen one by one."""
    body, start = text[part.start : part.stop], 0
    width = width_for(body, size)
    for _, stop in spans(body, width, 3 * width):
        # A space belongs to the token after it. Cut before it, the pieces' counts add up exactly.
        if start + 1 < stop < len(body) and body[stop - 1] == " ":
            stop -= 1
        last = part.start + stop == len(text)
        piece = body[start:stop] + ("\n" if last else "")
        yield replace(
            part,
            start=part.start + start,
            stop=part.start + stop,
            text=piece,
            tokens=tokenizer.count(piece),
            last=last,
            stamp=0 if start else part.stamp,
        )
        start = stop


def _within(parts: list[Passage], spans: list[tuple[int, int]]) -> list[Passage]:
    """The pieces of these parts that lie in the spans, which are in order."""
    starts, stops = [start for start, _ in spans], [stop for _, stop in spans]
    return [
        replace(part, start=max(part.start, start), stop=min(part.stop, stop))
        for part in parts
        for start, stop in spans[bisect_right(stops, part.start) : bisect_left(starts, part.stop)]
    ]
