"""The person's own words from the turns that were cut: verbatim, in order, and holding still."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import msgspec

from proxy.core.body import digest
from proxy.core.conversation import Conversation, Message
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.core.plan import Quote
from proxy.engine.highlights import LONGEST_ANSWER, question_answered
from proxy.retrieval.dates import stamps
from proxy.text.lasting import ESSENTIAL, lasting
from proxy.text.sections import DOCUMENT_TOKENS, document_in
from proxy.text.sentences import sentences_within

_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)", re.M | re.S)
_LONGEST_SENTENCE = 700
_SHORT_ANSWER = 0.5
_LINE_TOKENS = 3
_SHORT_STATEMENT, _SHORT_REPLY, _WORDIER = 45, 70, 3
_ASKS = re.compile("[?？؟]")
# The bar for a sentence rises in steps of this size. Between two steps the section only grows.
_STEP = 0.02
_PACKED_SENTENCE = struct.Struct("<8sdIII")

_Sentence = tuple[bytes, float, int, int, int]
"""A digest of its text, and its score, start, stop and tokens."""


class OwnWords(NamedTuple):
    text: str
    quotes: tuple[Quote, ...]
    left_out: int
    """How many sentences there was no room for."""
    best_left_out: float


class Said(msgspec.Struct, frozen=True, gc=False, array_like=True):
    """What one message has for the section, without any of its text but the date."""

    date: str
    packed: bytes
    is_short: bool
    """Then it may be a reply that means little without its question."""

    @property
    def sentences(self) -> Iterator[_Sentence]:
        return _PACKED_SENTENCE.iter_unpack(self.packed)


said_in: Memo[tuple[bytes, str], Said] = Memo(18_000_000, lambda said: 300 + len(said.packed))
"""By a message's digest and the tokenizer's name."""


def own_words_in(
    conversation: Conversation, among: Sequence[int], room: int, least: float, tokenizer: Tokenizer
) -> OwnWords:
    """All that the person said in these messages if it fits, or else what scores highest."""
    readings = _readings(conversation, among, tokenizer)
    ranked = _ranked(conversation, among, readings, least, tokenizer)
    count = bisect_right(list(accumulate([each[-1] + _LINE_TOKENS for each in ranked])), room)
    best_left_out = 0.0
    if count < len(ranked):
        bar = (ranked[count][0] // _STEP + 1) * _STEP
        above = bisect_right(ranked, -bar, hi=count, key=lambda each: -each[0])
        count = above if 2 * above > count else count
        best_left_out = ranked[count][0]

    chosen: dict[int, list[tuple[int, int]]] = {}
    for at, start, stop in sorted([each[1:4] for each in ranked[:count]]):
        chosen.setdefault(at, []).append((start, stop))
    lines, quotes = list[str](), list[Quote]()
    date, is_date_due = "", False
    for at, reading in zip(among, readings, strict=True):
        if reading.date and reading.date != date:
            date, is_date_due = reading.date, True
        if at not in chosen:
            continue
        if is_date_due:
            lines.append(f"[{date}]")
            is_date_due = False
        text = conversation[at].text
        spans = _joined(text, chosen[at])
        pieces = " … ".join([text[start:stop] for start, stop in spans])
        lines.append(f"- {_asked(conversation, at) if reading.is_short else ''}{pieces}")
        quotes += [Quote(at, start, stop) for start, stop in spans]
    return OwnWords("\n".join(lines), tuple(quotes), len(ranked) - count, best_left_out)


def _ranked(
    conversation: Conversation,
    among: Sequence[int],
    readings: Sequence[Said],
    least: float,
    tokenizer: Tokenizer,
) -> list[tuple[float, int, int, int, int]]:
    """The score, message, start, stop and tokens of each different sentence, best first."""
    said, for_the_record = {}, _for_the_record(conversation, among)
    for at, reading in zip(among, readings, strict=True):
        answer = _short_answer(conversation, at, tokenizer) if reading.is_short else None
        for name, score, start, stop, tokens in answer or reading.sentences:
            if at in for_the_record:
                score = max(score, ESSENTIAL + score / 10)
            if score >= least:
                # Said twice, it is quoted at its later place, after whatever it overrules.
                said[name] = (score, at, start, stop, tokens)
    return sorted(said.values(), reverse=True)


def _for_the_record(conversation: Conversation, among: Sequence[int]) -> set[int]:
    """The short statements that set the scene, in any language and any wording.

    Those are the first, and any that a model which usually says much only acknowledged.
    """
    voices, messages = conversation.voices, conversation.outlines
    replies = {at: messages[at + 1] for at in among if voices[at + 1] == "a"}
    sizes = {at: reply.tokens for at, reply in replies.items() if not reply.calls}
    usual = sum(sizes.values()) // max(len(sizes), 1)
    brief = min(usual // _WORDIER, _SHORT_REPLY) if usual > _SHORT_REPLY else 0
    found = [at for at, size in sizes.items() if size <= brief]
    return {
        at
        for at in (*found, *(at for at in among[:1] if at == conversation.head))
        if messages[at].tokens <= _SHORT_STATEMENT and not _ASKS.search(conversation[at].text)
    }


def _readings(conversation: Conversation, among: Sequence[int], tokenizer: Tokenizer) -> list[Said]:
    digests, name = conversation.digests, tokenizer.name
    keys = [(digests[at], name) for at in among]
    return [
        known or said_in.put(key, _read(conversation[at], tokenizer))
        for at, key, known in zip(among, keys, said_in.get_many(keys), strict=True)
    ]


def _read(message: Message, tokenizer: Tokenizer) -> Said:
    found = stamps(message.text[:100])
    packed = b"".join([_PACKED_SENTENCE.pack(*each) for each in _scored(message, tokenizer)])
    return Said(found[0].date.text if found else "", packed, len(message.text) <= LONGEST_ANSWER)


def _short_answer(conversation: Conversation, at: int, tokenizer: Tokenizer) -> list[_Sentence]:
    """A reply such as "yes" as one sentence, which is quoted with its question."""
    if not (span := question_answered(conversation, at)):
        return []
    message = conversation[at]
    size = message.tokens + tokenizer.count(conversation[at - 1].text[slice(*span)])
    name = _name(_asked(conversation, at) + message.text)
    return [(name, max(_SHORT_ANSWER, lasting(message.text)), 0, len(message.text), size)]


def _scored(message: Message, tokenizer: Tokenizer) -> Iterator[_Sentence]:
    text = message.text
    for first, last in _prose(message):
        for start, stop in sentences_within(text, first, last):
            sentence = text[start:stop]
            if len(sentence) <= _LONGEST_SENTENCE and (score := lasting(sentence)):
                yield _name(sentence), score, start, stop, tokenizer.count(sentence)


def _name(sentence: str) -> bytes:
    return digest(sentence.encode(errors="replace"))[:8]


def _prose(message: Message) -> Iterator[tuple[int, int]]:
    """The stretches that the person wrote, as against pasted or had added by their client."""
    text = message.text
    skipped = [(block.start, block.stop) for block in message.blocks]
    skipped += [(stamp.start, stamp.stop) for stamp in stamps(text[:100])]
    if "```" in text or "~~~" in text:
        skipped += [code.span() for code in _FENCED.finditer(text)]
    elif message.tokens - message.overhead >= DOCUMENT_TOKENS:
        frame = document_in(message)[1]
        skipped.append((frame.start, frame.stop))
    at = 0
    for start, stop in [*sorted(skipped), (len(text), len(text))]:
        if start > at:
            yield at, start
        at = max(at, stop)


def _joined(text: str, sentences: list[tuple[int, int]]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, stop in sentences:
        follows = bool(spans) and not text[spans[-1][1] : start].strip()
        spans.append((spans.pop()[0] if follows else start, stop))
    return spans


def _asked(conversation: Conversation, at: int) -> str:
    """The question that a short reply answers, as it goes before that reply."""
    span = question_answered(conversation, at)
    return f"(asked: {conversation[at - 1].text[slice(*span)]}) " if span else ""
