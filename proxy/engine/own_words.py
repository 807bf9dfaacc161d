"""The person's own words from the turns that were cut: verbatim, in order, and holding still."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import msgspec

from proxy.core.conversation import Conversation, Message
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.core.plan import Quote
from proxy.engine.highlights import question_answered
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
_PACKED_SENTENCE = struct.Struct("<dIII")


_Sentence = tuple[float, int, int, int, int]
"""Its score, message, start, stop and tokens. A section is chosen from thousands of these."""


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

    @property
    def sentences(self) -> Iterator[tuple[float, int, int, int]]:
        """Each one's score, start, stop and tokens."""
        return _PACKED_SENTENCE.iter_unpack(self.packed)


said_in: Memo[tuple[bytes, str], Said] = Memo(8_000_000, lambda said: 300 + len(said.packed))
"""By a message's digest and the tokenizer's name."""


def own_words_in(
    conversation: Conversation, among: Sequence[int], room: int, least: float, tokenizer: Tokenizer
) -> OwnWords:
    """All that the person said in these messages if it fits, or else what scores highest."""
    readings = _readings(conversation, among, tokenizer)
    said: dict[str, _Sentence] = {}
    for_the_record = _for_the_record(conversation, among)
    for at, reading in zip(among, readings, strict=True):
        text, answer = conversation[at].text, _short_answer(conversation, at, tokenizer)
        for score, start, stop, tokens in answer or reading.sentences:
            if at in for_the_record:
                score = max(score, ESSENTIAL + score / 10)
            if score >= least:
                # Said twice, it is quoted at its later place, after whatever it overrules.
                asked = _asked(conversation, at) if answer else ""
                said[asked + text[start:stop]] = (score, at, start, stop, tokens)
    ranked = sorted(said.values(), reverse=True)
    count = bisect_right(list(accumulate([tokens + _LINE_TOKENS for *_, tokens in ranked])), room)
    scores = [sentence[0] for sentence in ranked[: count + 1]]
    if count < len(ranked):
        bar = (scores[count] // _STEP + 1) * _STEP
        above = sum(score >= bar for score in scores[:count])
        count = above if 2 * above > count else count

    chosen = sorted((at, start, stop) for _, at, start, stop, _ in ranked[:count])
    lines, quotes = list[str](), list[Quote]()
    dates = _date_changes(among, readings)
    for at, places in groupby(chosen, key=lambda place: place[0]):
        text = conversation[at].text
        spans = _joined(text, [place[1:] for place in places])
        while dates and dates[0][0] <= at:
            date = dates.pop(0)[1]
            lines += [] if dates and dates[0][0] <= at else [f"[{date}]"]
        pieces = " … ".join(text[start:stop] for start, stop in spans)
        lines.append(f"- {_asked(conversation, at)}{pieces}")
        quotes += [Quote(at, start, stop) for start, stop in spans]
    best_left_out = scores[count] if count < len(ranked) else 0.0
    return OwnWords("\n".join(lines), tuple(quotes), len(ranked) - count, best_left_out)


def _for_the_record(conversation: Conversation, among: Sequence[int]) -> set[int]:
    """The short statements that set the scene, in any language and any wording.

    Those are the first, and any that a model which usually says much only acknowledged.
    """
    voices = conversation.voices
    replies = {at: conversation[at + 1] for at in among if voices[at + 1] == "a"}
    sizes = {at: reply.tokens for at, reply in replies.items() if not reply.calls}
    usual = sum(sizes.values()) // max(len(sizes), 1)
    brief = min(usual // _WORDIER, _SHORT_REPLY) if usual > _SHORT_REPLY else 0
    found = [at for at, size in sizes.items() if size <= brief]
    return {
        at
        for at in (*found, *(at for at in among[:1] if at == conversation.head))
        if conversation[at].tokens <= _SHORT_STATEMENT and not _ASKS.search(conversation[at].text)
    }


def _readings(conversation: Conversation, among: Sequence[int], tokenizer: Tokenizer) -> list[Said]:
    keys = [(conversation.digests[at], tokenizer.name) for at in among]
    return [
        known or said_in.put(key, _read(conversation[at], tokenizer))
        for at, key, known in zip(among, keys, said_in.get_many(keys), strict=True)
    ]


def _read(message: Message, tokenizer: Tokenizer) -> Said:
    found = stamps(message.text[:100])
    packed = b"".join([_PACKED_SENTENCE.pack(*each) for each in _scored(message, tokenizer)])
    return Said(found[0].date.text if found else "", packed)


def _short_answer(
    conversation: Conversation, at: int, tokenizer: Tokenizer
) -> list[tuple[float, int, int, int]]:
    """A reply such as "yes" as one sentence, which is quoted with its question."""
    if not (span := question_answered(conversation, at)):
        return []
    message = conversation[at]
    size = message.tokens + tokenizer.count(conversation[at - 1].text[slice(*span)])
    return [(max(_SHORT_ANSWER, lasting(message.text)), 0, len(message.text), size)]


def _scored(message: Message, tokenizer: Tokenizer) -> Iterator[tuple[float, int, int, int]]:
    text = message.text
    for first, last in _prose(message):
        for start, stop in sentences_within(text, first, last):
            sentence = text[start:stop]
            if len(sentence) <= _LONGEST_SENTENCE and (score := lasting(sentence)):
                yield score, start, stop, tokenizer.count(sentence)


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


def _date_changes(among: Sequence[int], readings: Sequence[Said]) -> list[tuple[int, str]]:
    """The messages at which the conversation's date changes."""
    found = [(at, said.date) for at, said in zip(among, readings, strict=True) if said.date]
    return [new for old, new in pairwise([(0, ""), *found]) if new[1] != old[1]]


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
