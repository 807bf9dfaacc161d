"""Choosing and quoting the passages of earlier messages that a question needs."""

import numpy as np

from proxy.core.conversation import Conversation
from proxy.core.memo import Memo
from proxy.core.plan import Plan, Quote
from proxy.engine.quoting import quoted
from proxy.engine.relevance import SimilarityNeed, meaning, similarity
from proxy.engine.scene import Scene
from proxy.retrieval.excerpts import excerpts
from proxy.retrieval.index import Index, index_of
from proxy.retrieval.lexicon import Numbers
from proxy.retrieval.query import Query, read_query
from proxy.retrieval.ranking import Ranking, rank, with_the_rest
from proxy.text.sections import DOCUMENT_TOKENS, document_in

_TAG = "earlier"
_INTRO = "Excerpts of earlier messages. If something you need is missing, ask rather than guess."
_NOTHING = "Earlier messages were left out. If you need something from them, ask rather than guess."
_AMPLE = 3000
"""Past this, more tokens buy little, so they go only to likely passages, out of what is saved."""
_TOKENS_BY_STRENGTH = (0, 0.02, 0.2, 0.5, 0.8), (0, 300, 400, _AMPLE, 2 * _AMPLE)
_LONGEST_ODDS = 7
_SURE = 0.5
"""Below this strength, what the question needs may well be said in other words."""
_BRIEF_QUESTION = 8
"""In words that carry meaning."""
_MOST_SPOKEN = 3
_wrappers: Memo[str, int] = Memo(200)


def recall(plan: Plan, scene: Scene, room: int) -> Plan:
    """Quote before the question, in at most `room` tokens, what it needs of the turns cut."""
    conversation, tokenizer = plan.conversation, plan.tokenizer
    lead, question = conversation.lead, conversation.question
    whole = [at for at in plan.kept if lead <= at < question and at not in plan.replaced]
    # The index reaches to the last message that is not there in full, so it grows only at a cut.
    stop = question
    while whole and whole[-1] == stop - 1:
        stop = whole.pop()
    index = index_of(conversation.messages[lead:stop], tokenizer)

    query, cosines, nearness = _query(plan), None, None
    recent = conversation.messages[stop : question + 1]
    if (
        query.about_whole
        and not query.about_chat
        and any(m.tokens >= DOCUMENT_TOKENS for m in recent)
    ):
        return plan  # "this" is in the prompt already
    if SimilarityNeed in scene.suppliable:
        texts = [passage.text for passage in index.passages]
        name = conversation.fingerprint(stop, lead)
        plan, cosines = similarity(plan, scene, query.search_text, texts, name)
    else:
        plan, nearness = meaning(plan, scene, index, query)
    ranking = rank(index, query, cosines, nearness)
    doubt = _doubt(plan, index, query, ranking, stop)
    if scene.limits.fills:
        doubt = "the answer will replace the history"
    order = _not_in_prompt(plan, index, with_the_rest(index, ranking) if doubt else ranking.order)

    def label(source: int) -> tuple[int, str]:
        return lead + source + 1, conversation.messages[lead + source].role

    wrapper = _wrappers.fetch(tokenizer.name, lambda: tokenizer.count(quoted(_TAG, _INTRO, "")) + 2)
    replaced = conversation.size(lead, stop)
    worth = None if doubt else _worth(query, ranking, index.traits["tokens"], replaced)
    allowed = room - wrapper
    while True:
        found = excerpts(index, order, allowed, tokenizer, label, worth)
        text = quoted(_TAG, _INTRO, found.text)
        tokens = found.tokens + wrapper if found.text in text else tokenizer.count(text)
        if tokens <= room or not found.chosen:
            break
        # Text that imitates the wrapper grew when it was escaped.
        allowed = found.tokens * room // tokens - 1
    if not found.chosen:
        return _with_note(plan, lead, stop, room)
    scores = ranking.scores[found.chosen].astype(float).round(2).tolist()
    passages = map(index.passages.__getitem__, found.chosen)
    quotes = [
        Quote(lead + p.source, p.start, p.stop, s) for p, s in zip(passages, scores, strict=True)
    ]
    how = (
        "spread evenly"
        if query.about_whole
        else f"best for the question (match {ranking.strength:.2f})"
    )
    reason = f"{len(quotes)} of {len(index.passages)} earlier passages, {how}"
    if doubt:
        reason += f"; the room is filled, as {doubt}"
    return plan.insert(
        "question", "recall", text, reason, tokens=tokens, covers=(lead, stop), quotes=tuple(quotes)
    )


def _with_note(plan: Plan, lead: int, stop: int, room: int) -> Plan:
    """With nothing to quote, tell the model that there was more, lest it deny what was said."""
    note = f"<{_TAG}>\n{_NOTHING}\n</{_TAG}>"
    tokens = plan.tokenizer.count(note)
    if len(plan.kept) == len(plan.conversation) or stop == lead or tokens > room:
        return plan
    reason = "nothing earlier is quoted, so the model is only told that history was cut"
    return plan.insert("question", "recall", note, reason, tokens=tokens, covers=(lead, stop))


def _doubt(plan: Plan, index: Index, query: Query, ranking: Ranking, stop: int) -> str:
    """Why the ranking cannot be trusted to say how much is needed, if it cannot."""
    if query.about_whole:
        return ""
    if index.is_foreign_to(query.language):
        return "the question is in another language"
    # A long message brings its own context, and a follow-up has it in the turns that stay.
    if ranking.strength < _SURE and query.size <= _BRIEF_QUESTION:
        recent = plan.conversation.messages[stop : plan.conversation.question]
        if not query.is_covered_by(message.text for message in recent[-2:]):
            return "the match is weak"
    return ""


def _query(plan: Plan) -> Query:
    """What the person has just said as a query, which may borrow from the exchange before it."""
    conversation, question = plan.conversation, plan.conversation.question
    voices, spoken = conversation.voices, conversation.unanswered or [question]
    # A client may add an instruction of its own, in the same message or in the next.
    text = "\n".join(_asked_in(conversation, at) for at in spoken[-_MOST_SPOKEN:])
    asked = voices.rfind("u", 0, spoken[0])
    earlier = sorted({asked, spoken[0] - 1}) if asked >= 0 else []
    return read_query(text, "\n".join(conversation[at].labelled[:1000] for at in earlier))


def _asked_in(conversation: Conversation, at: int) -> str:
    """The person's words in a message, without a document, or a reminder of the system prompt."""
    message = conversation[at]
    text = message.own_words or message.text
    if message.tokens >= DOCUMENT_TOKENS and not message.blocks:
        text = document_in(message)[1].instruction(text) or text
    if conversation.lead and "\n\n" in text:
        system = conversation[0].text
        return "\n\n".join(each for each in text.split("\n\n") if each not in system) or text
    return text


def _not_in_prompt(plan: Plan, index: Index, order: Numbers) -> Numbers:
    """Leave out the messages that stand in the prompt, and earlier copies of them."""
    messages = plan.conversation.messages
    present = {messages[at].digest for at in plan.kept if at not in plan.replaced}
    if present.isdisjoint(index.digests):
        return order
    absent = np.array([digest not in present for digest in index.digests])
    return order.compress(absent[index.traits["source"][order]])


def _worth(query: Query, ranking: Ranking, sizes: Numbers, replaced: int) -> int | None:
    """How many tokens the recall deserves, or None for all the room there is.

    Recall is never cached, so each token costs what ten of the history it replaces would have.
    """
    if query.about_whole:
        return None
    by_strength = int(np.interp(ranking.strength, *_TOKENS_BY_STRENGTH))
    if by_strength <= _AMPLE:
        return by_strength
    likely = int(sizes[ranking.scores > ranking.scores.max() - _LONGEST_ODDS].sum() * 1.1)
    if query.sections:
        return max(_AMPLE, likely)
    return max(_AMPLE, min(likely * (by_strength - _AMPLE) // _AMPLE, replaced // 20))
