"""Picking the sentences of dropped history that are most likely to matter later."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proxy.core.conversation import Conversation, Message, own_spans
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.core.plan import Quote
from proxy.text.importance import importance, is_filler, is_question
from proxy.text.sentences import sentence_spans, sentences_within

LONGEST_ANSWER = 40
"""In characters. A longer reply can be understood without its question."""

_LONGEST_SENTENCE = 600
_ANSWER = 0.8
# An assistant's "always" and "must" are mostly advice, where a user's are requirements.
_WEIGHT = {"user": 1.0, "tool": 1.0, "assistant": 0.6}
_LABEL_TOKENS = 4


class _Remark(NamedTuple):
    start: int
    stop: int
    importance: float


class Highlights(NamedTuple):
    text: str
    """One line a message: its speaker, then the chosen sentences, verbatim."""
    quotes: tuple[Quote, ...]


_remarks: Memo[bytes, list[_Remark]] = Memo(50_000, lambda remarks: 1 + len(remarks))


def highlights(
    conversation: Conversation,
    among: Sequence[int],
    room: int,
    tokenizer: Tokenizer,
    *,
    least: float,
    weights: tuple[float, float],
) -> Highlights:
    """The best sentences of the given messages that fit in `room`, in their original order.

    Those of at `least` some importance are ranked by importance and recency, with these `weights`.
    """
    importance_weight, recency_weight = weights
    candidates = []
    for rank, index in enumerate(among, start=1):
        recency = recency_weight * rank / len(among)
        for weight, spans in _candidates(conversation, index):
            if weight >= least:
                candidates.append((round(importance_weight * weight + recency, 3), spans))
    candidates.sort(reverse=True)

    chosen: set[Quote] = set()
    said: set[str] = set()
    # When the room is nearly full, a long tail of candidates would each be counted in vain.
    for score, spans in candidates[: max(room, 0) // 4]:
        if room < 2 * _LABEL_TOKENS:
            break
        text = "\n".join(conversation[index].text[start:stop] for index, start, stop in spans)
        if text in said or len(text) > room * 8:
            continue
        cost = tokenizer.count(text) + _LABEL_TOKENS * len(spans)
        if cost <= room:
            room -= cost
            said.add(text)
            chosen.update(Quote(*span, score) for span in spans)

    quotes = {(quote.message, quote.start): quote for quote in sorted(chosen, key=_by_score)}
    ordered = tuple(quotes[place] for place in sorted(quotes))
    lines: dict[int, list[str]] = {}
    for quote in ordered:
        message = conversation[quote.message]
        speaker = "assistant" if message.role == "assistant" else "user"
        line = lines.setdefault(quote.message, [f"{speaker}:"])
        line.append(message.text[quote.start : quote.stop])
    return Highlights("\n".join(map(" ".join, lines.values())), ordered)


def _by_score(quote: Quote) -> float:
    return quote.score


def _candidates(
    conversation: Conversation, index: int
) -> Iterator[tuple[float, tuple[tuple[int, int, int], ...]]]:
    """Each candidate's importance, and the spans that must be quoted together."""
    if conversation.voices[index] not in "uwha":
        return
    if question := question_answered(conversation, index):
        # A bare "yes" is a decision, but means nothing without its question.
        yield _ANSWER, ((index - 1, *question), (index, 0, len(conversation[index].text)))
        return
    digest = conversation.digests[index]
    if (remarks := _remarks.get(digest)) is None:
        remarks = _remarks.put(digest, list(_find_remarks(conversation[index])))
    for start, stop, weight in remarks:
        yield weight, ((index, start, stop),)


def question_answered(conversation: Conversation, index: int) -> tuple[int, int] | None:
    """Where the question stands that this short reply answers."""
    if conversation.voices[index - 1 : index + 1] != "au":
        return None
    reply = conversation[index].text
    if not 0 < len(reply) <= LONGEST_ANSWER:
        return None
    asked = conversation[index - 1].text
    ending = list(sentence_spans(asked, max(len(asked) - _LONGEST_SENTENCE, 0)))
    if not ending or not is_question(asked[slice(*ending[-1])]) or is_question(reply):
        return None
    # "Anything else?" answered with "thanks" settles nothing.
    if is_filler(reply) and re.search(r"(?i)thank|thx|haha|lol|谢|哈哈", reply):
        return None
    return ending[-1]


def _find_remarks(message: Message) -> Iterator[_Remark]:
    text = message.text
    for first, last in own_spans(text, message.inserts):
        for start, stop in sentences_within(text, first, last):
            if stop - start <= _LONGEST_SENTENCE:
                yield _Remark(start, stop, importance(text[start:stop]) * _WEIGHT[message.role])
