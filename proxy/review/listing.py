"""A prompt laid out for reading. Long texts are abridged, and fetched whole on demand."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import msgspec

from proxy.archive.prefixes import AHEAD_OF_MESSAGES
from proxy.core.conversation import Conversation
from proxy.core.plan import Quote
from proxy.core.protocols import Request
from proxy.core.transcript import full_text
from proxy.dialects.readable import decoded
from proxy.dialects.unspoken import unspoken_in
from proxy.review.case import gist

_SHOWN = 500


class Span(msgspec.Struct, omit_defaults=True, gc=False):
    """A stretch of a message's text, or the number of characters that are left out here."""

    text: str = ""
    score: float | None = None
    """Set where the prompt quotes it."""
    omitted: int = 0


class Enclosure(msgspec.Struct, gc=False):
    """What a message holds besides its text and calls, such as thinking or a document."""

    kind: str
    spans: list[Span]


class Shown(msgspec.Struct, omit_defaults=True, gc=False):
    role: str
    tokens: int
    spans: list[Span]
    enclosures: list[Enclosure] = []
    answers: str = ""
    """The call of which this is the result."""


class Definition(msgspec.Struct):
    """A tool, or another field that comes before the messages."""

    field: str
    name: str
    description: str
    json: str


class Listing:
    """The messages of a request, with all that the model reads in them."""

    def __init__(self, request: Request, prompt: Conversation) -> None:
        self._prompt = prompt
        self._unspoken = unspoken_in(request, prompt)

    def messages(self, *, whole: bool = False) -> list[Shown]:
        return [self.message(index, whole=whole) for index in range(len(self._prompt))]

    def message(self, index: int, quotes: Sequence[Quote] = (), *, whole: bool = False) -> Shown:
        message, spans, at = self._prompt[index], [], 0
        text = full_text(message)
        for quote in sorted(quotes, key=lambda quote: quote.start):
            if quote.stop > at:
                spans += _unquoted(text[at : quote.start], whole)
                spans.append(Span(text[max(at, quote.start) : quote.stop], quote.score))
                at = quote.stop
        enclosures = [
            Enclosure(kind, _unquoted("\n".join(part.text for part in parts), whole))
            for kind, parts in groupby(self._unspoken[index], lambda part: part.kind)
        ]
        call = self._prompt.call_of(index) if message.role == "tool" else None
        answers = f"{call.name}({gist(call.arguments)})" if call else message.call_id
        spans += _unquoted(text[at:], whole)
        return Shown(message.role, message.tokens, spans, enclosures, answers)


def definitions(request: Request) -> list[Definition]:
    found = []
    for name, meaning in AHEAD_OF_MESSAGES.items():
        if value := decoded(bytes(request.fields.get(name, b"null"))):
            values = value if isinstance(value, list) else [value]
            found += [_defined(meaning, each) for each in values]
    return found


def _defined(field: str, value: Any) -> Definition:
    json = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    if not isinstance(value, dict):
        return Definition(field, gist(str(value)), "", json)
    # Chat keeps the name one level down, under the type.
    kind = str(value.get("type", ""))
    named = value[kind] if isinstance(value.get(kind), dict) else value
    name, description = named.get("name") or kind or ", ".join(value), named.get("description")
    return Definition(field, gist(str(name)), gist(str(description or "")), json)


def _unquoted(text: str, whole: bool) -> list[Span]:
    if whole or len(text) <= 2 * _SHOWN:
        return [Span(text)] if text else []
    # Whole words, where the script has spaces.
    stop = max(text.rfind(" ", 0, _SHOWN), text.rfind("\n", 0, _SHOWN))
    stop = stop if stop > _SHOWN // 2 else _SHOWN
    start = len(text) - _SHOWN // 2
    start = text.find("\n", start, start + 60) + 1 or text.find(" ", start, start + 30) + 1 or start
    return [Span(text[:stop]), Span(omitted=start - stop), Span(text[start:])]
