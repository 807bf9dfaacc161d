"""Choosing and quoting the passages of earlier messages that a question needs."""

from proxy.core.memo import Memo
from proxy.core.plan import Plan, Quote
from proxy.engine.given import just_given
from proxy.engine.quoting import quoted
from proxy.engine.recall.asking import query_for
from proxy.engine.recall.order import not_in_prompt, whole_things_first, without_quoted
from proxy.engine.recall.size import doubt_about, worth_of
from proxy.engine.relevance import SimilarityNeed, meaning, similarity
from proxy.engine.scene import Scene
from proxy.retrieval.excerpts import Excerpts, excerpts
from proxy.retrieval.index import Index, index_of
from proxy.retrieval.numbering import Numbers
from proxy.retrieval.ranking import rank, with_the_rest
from proxy.text.sections import DOCUMENT_TOKENS

_TAG = "earlier"
_INTRO = "Excerpts of earlier messages. If something you need is missing, ask rather than guess."
_NOTHING = "Earlier messages were left out. If you need something from them, ask rather than guess."
_WHOLE_THING = 0.7
_ABOUT_IT = 0.2
"""Below this strength, a long message only shares some words with an earlier piece of work."""
_wrappers: Memo[str, int] = Memo(200)


def recall(plan: Plan, scene: Scene, room: int, unsure: int | None) -> Plan:
    """Quote before the question, in at most `room` tokens, what it needs of the turns cut."""
    conversation, tokenizer = plan.conversation, plan.tokenizer
    lead, question = conversation.lead, conversation.question
    whole = [at for at in plan.kept if lead <= at < question and at not in plan.replaced]
    # The index reaches to the last message that is not there in full, so it grows only at a cut.
    stop = question
    while whole and whole[-1] == stop - 1:
        stop = whole.pop()
    index = index_of(conversation.messages[lead:stop], tokenizer)

    query, cosines, nearness = query_for(conversation), None, None
    recent = conversation.outlines[stop : question + 1]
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
    if doubt := _need_for_all_the_room(plan, scene):
        worth = None
        plan = plan if scene.limits.fills else plan.warn(f"{doubt}, so excerpts of it are sent")
    elif doubt := doubt_about(plan, index, query, ranking, stop):
        worth = unsure
    else:
        worth = worth_of(query, ranking, index.traits["tokens"], conversation.size(lead, stop))
    order = not_in_prompt(plan, index, with_the_rest(index, ranking) if doubt else ranking.order)

    order, worth = without_quoted(plan, index, order, worth)
    if not query.about_whole and (doubt or ranking.strength >= _ABOUT_IT):
        # A question about the past needs the room for what was said, more than for a whole text.
        share = _WHOLE_THING / 3 if query.about_past and not query.about_reply else _WHOLE_THING
        order, worth = whole_things_first(plan, index, order, worth, int(room * share))

    found = _written_out(plan, index, order, room, worth)
    if not found.chosen:
        return _with_note(plan, lead, stop, room)
    scores = ranking.scores[found.chosen].astype(float).round(2).tolist()
    quotes = [
        Quote(lead + p.source, p.start, p.stop, s)
        for p, s in zip(found.passages, scores, strict=True)
    ]
    how = (
        "spread evenly"
        if query.about_whole
        else f"best for the question (match {ranking.strength:.2f})"
    )
    reason = f"{len(quotes)} of {len(index.passages)} earlier passages, {how}"
    if doubt:
        reason += f"; it takes more room, as {doubt}"
    return plan.insert(
        "question",
        "recall",
        found.text,
        reason,
        tokens=found.tokens,
        covers=(lead, stop),
        quotes=tuple(quotes),
    )


def _written_out(
    plan: Plan, index: Index, order: Numbers, room: int, worth: int | None
) -> Excerpts:
    """The first of these passages, in their wrapper."""
    conversation, tokenizer = plan.conversation, plan.tokenizer

    def label(source: int) -> tuple[int, str]:
        at = conversation.lead + source
        return at + 1, conversation.outlines[at].role

    wrapper = _wrappers.fetch(tokenizer.name, lambda: tokenizer.count(quoted(_TAG, _INTRO, "")) + 2)
    allowed = room - wrapper
    while True:
        found = excerpts(index, order, allowed, tokenizer, label, worth)
        text = quoted(_TAG, _INTRO, found.text)
        tokens = found.tokens + wrapper if found.text in text else tokenizer.count(text)
        if tokens <= room or not found.chosen:
            return found._replace(text=text, tokens=tokens)
        # Text that imitates the wrapper grew when it was escaped.
        allowed = found.tokens * room // tokens - 1


def _need_for_all_the_room(plan: Plan, scene: Scene) -> str:
    if scene.limits.fills:
        return "the answer will replace the history"
    given = [at for at in just_given(plan.conversation) if at < plan.conversation.question]
    return "" if all(map(plan.is_whole, given)) else "a text that was just given does not fit whole"


def _with_note(plan: Plan, lead: int, stop: int, room: int) -> Plan:
    """With nothing to quote, tell the model that there was more, lest it deny what was said."""
    note = f"<{_TAG}>\n{_NOTHING}\n</{_TAG}>"
    tokens = plan.tokenizer.count(note)
    if len(plan.kept) == len(plan.conversation) or stop == lead or tokens > room:
        return plan
    reason = "nothing earlier is quoted, so the model is only told that history was cut"
    return plan.insert("question", "recall", note, reason, tokens=tokens, covers=(lead, stop))
