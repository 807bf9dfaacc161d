"""The person's own words from the turns that were cut: verbatim, in order, and holding still."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from proxy.core.conversation import Conversation, Message
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.core.plan import Quote
from proxy.engine.highlights import question_answered
from proxy.retrieval.dates import stamps
from proxy.text.importance import is_question
from proxy.text.lasting import ESSENTIAL, lasting
from proxy.text.sections import DOCUMENT_TOKENS, document_in
from proxy.text.sentences import sentence_spans

_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?(?:^[ \t]*\1|\Z)", re.M | re.S)
_LONGEST_SENTENCE = 700
_SHORT_ANSWER = 0.5
_LINE_TOKENS = 3
_SHORT_MESSAGE, _WORDIER = 70, 3
# The bar for a sentence rises in steps of this size. Between two steps the section only grows.
_STEP = 0.02


class _Sentence(NamedTuple):
    score: float
    message: int
    start: int
    stop: int
    tokens: int


class OwnWords(NamedTuple):
    text: str
    quotes: tuple[Quote, ...]
    left_out: int
    """How many sentences there was no room for."""
    best_left_out: float


_sentences: Memo[tuple[bytes, str], list[tuple[float, int, int, int]]] = Memo(
    300_000, lambda sentences: 1 + len(sentences)
)


def own_words_in(
    conversation: Conversation, among: Sequence[int], room: int, least: float, tokenizer: Tokenizer
) -> OwnWords:
    """All that the person said in these messages if it fits, or else what scores highest."""
    said: dict[str, _Sentence] = {}
    for_the_record = _for_the_record(conversation, among)
    for at in among:
        for sentence in _spoken(conversation, at, tokenizer):
            score = sentence.score
            if at in for_the_record:
                score = max(score, ESSENTIAL + score / 10)
            if score >= least:
                # Said twice, it is quoted at its later place, after whatever it overrules.
                line = _line(conversation, at, [(sentence.start, sentence.stop)])
                said[line] = sentence._replace(score=score)
    ranked = sorted(said.values(), reverse=True)
    count = bisect_right(list(accumulate(each.tokens + _LINE_TOKENS for each in ranked)), room)
    if count < len(ranked):
        bar = (ranked[count].score // _STEP + 1) * _STEP
        above = sum(each.score >= bar for each in ranked[:count])
        count = above if 2 * above > count else count

    chosen = sorted(ranked[:count], key=lambda each: (each.message, each.start))
    lines, quotes = list[str](), list[Quote]()
    dates = _dates(conversation, among)
    for at, sentences in groupby(chosen, key=lambda each: each.message):
        spans = _joined(conversation[at].text, list(sentences))
        while dates and dates[0][0] <= at:
            date = dates.pop(0)[1]
            lines += [] if dates and dates[0][0] <= at else [f"[{date}]"]
        lines.append(_line(conversation, at, spans))
        quotes += [Quote(at, start, stop) for start, stop in spans]
    best_left_out = ranked[count].score if count < len(ranked) else 0.0
    return OwnWords("\n".join(lines), tuple(quotes), len(ranked) - count, best_left_out)


def _for_the_record(conversation: Conversation, among: Sequence[int]) -> set[int]:
    """The short statements that set the scene, in any language and any wording.

    Those are the first, and any that a model which usually says much only acknowledged.
    """
    voices = conversation.voices
    replies = {at: conversation[at + 1] for at in among if voices[at + 1] == "a"}
    sizes = {at: reply.tokens for at, reply in replies.items() if not reply.calls}
    brief = min(sum(sizes.values()) // max(len(sizes), 1) // _WORDIER, _SHORT_MESSAGE)
    found = [at for at, size in sizes.items() if size <= brief]
    return {
        at
        for at in (*found, *(at for at in among[:1] if at == conversation.head))
        if conversation[at].tokens <= _SHORT_MESSAGE and not is_question(conversation[at].text)
    }


def _spoken(conversation: Conversation, at: int, tokenizer: Tokenizer) -> Iterator[_Sentence]:
    message = conversation[at]
    if span := question_answered(conversation, at):
        size = message.tokens + tokenizer.count(conversation[at - 1].text[slice(*span)])
        yield _Sentence(max(_SHORT_ANSWER, lasting(message.text)), at, 0, len(message.text), size)
        return
    key = (message.digest, tokenizer.name)
    if (known := _sentences.get(key)) is None:
        known = _sentences.put(key, list(_scored(message, tokenizer)))
    for score, start, stop, tokens in known:
        yield _Sentence(score, at, start, stop, tokens)


def _scored(message: Message, tokenizer: Tokenizer) -> Iterator[tuple[float, int, int, int]]:
    text = message.text
    for first, last in _prose(message):
        for start, stop in sentence_spans(text[:last], first):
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


def _dates(conversation: Conversation, among: Sequence[int]) -> list[tuple[int, str]]:
    """The messages at which the conversation's date changes."""
    found = [(at, s.date.text) for at in among for s in stamps(conversation[at].text[:100])[:1]]
    return [new for old, new in pairwise([(0, ""), *found]) if new[1] != old[1]]


def _joined(text: str, sentences: list[_Sentence]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for sentence in sentences:
        follows = bool(spans) and not text[spans[-1][1] : sentence.start].strip()
        spans.append((spans.pop()[0] if follows else sentence.start, sentence.stop))
    return spans


def _line(conversation: Conversation, at: int, spans: list[tuple[int, int]]) -> str:
    said = " … ".join(conversation[at].text[start:stop] for start, stop in spans)
    if span := question_answered(conversation, at):
        return f"- (asked: {conversation[at - 1].text[slice(*span)]}) {said}"
    return f"- {said}"
