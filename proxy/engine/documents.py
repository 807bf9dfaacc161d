"""Making a long message smaller in place, as an overview or as the passages that matter."""

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from proxy.core.conversation import Message
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.core.plan import SEAM, Plan, Quote
from proxy.engine.quoting import quoted
from proxy.engine.relevance import SimilarityNeed, meaning, similarity
from proxy.engine.results import as_parts
from proxy.engine.scene import Scene
from proxy.retrieval.embeddings import Vectors
from proxy.retrieval.excerpts import excerpts
from proxy.retrieval.index import Index, index_of_document
from proxy.retrieval.numbering import Numbers
from proxy.retrieval.query import Query, read_query
from proxy.retrieval.ranking import evenly, rank
from proxy.text.overviews import overviews
from proxy.text.pages import page_spans, pages_named
from proxy.text.sections import document_in

_OVERVIEW_INTRO = "A long text, shortened here. The original is intact."
_PASSAGES_INTRO = (
    "Excerpts of a long text; the original is intact. "
    "If something you need is missing, ask rather than guess."
)
_LIST_INTRO = "Documents from earlier in this conversation."
_MOST_LISTED = 5
_OVERVIEW_SHARE = 0.25
_EDGE_SHARE = 0.06
_START = attrgetter("start")


class DocumentView(NamedTuple):
    """A message's new text."""

    level: str
    text: str
    tokens: int
    spans: tuple[tuple[int, int, float], ...] = ()
    """The start, the stop and the score of each passage that it quotes."""


_views: Memo[tuple[object, ...], Sequence[DocumentView]] = Memo(
    16_000_000, lambda views: sum(300 + 3 * len(view.text) for view in views)
)


def outline_documents(plan: Plan, among: Sequence[int], each: int, room: int) -> Plan:
    """Replace messages by overviews of at most `each` tokens, and of `room` together.

    These depend on no question, so they hold still from turn to turn.
    """
    ladders = [_overviews(plan.conversation[index], each, plan.tokenizer, True) for index in among]
    for index, view in zip(among, _stepped_down(ladders, room), strict=True):
        plan = _shown_as(plan, index, view)
    return plan


def list_documents(plan: Plan, dropped: Sequence[int], room: int) -> Plan:
    """Say which documents went with the dropped turns, so that they can be asked about."""
    newest = {plan.conversation[at].digest: plan.conversation[at] for at in dropped[-_MOST_LISTED:]}
    key = ("listing", *newest, room, plan.tokenizer.name)
    [view] = _views.fetch(key, lambda: [_listing(list(newest.values()), room, plan.tokenizer)])
    if not view.text:
        return plan
    return plan.insert("opening", "documents", view.text, view.level, tokens=view.tokens)


def focus_document(
    plan: Plan, at: int, question: str | None, room: int, scene: Scene | None = None
) -> Plan:
    """Replace a message by its passages that bear on a question, or on its own instruction.

    With a `scene`, an embedding model and the word vectors are consulted if they are there.
    """
    message, tokenizer = plan.conversation[at], plan.tokenizer
    cosines, nearness = None, None
    if scene and scene.suppliable:
        document, frame = document_in(message)
        index = index_of_document(document, tokenizer)
        asked = question or frame.instruction(message.text)
        plan, nearness = meaning(plan, scene, index, read_query(asked))
        if SimilarityNeed in scene.suppliable:
            texts = [passage.text for passage in index.passages]
            plan, cosines = similarity(plan, scene, asked, texts, message.digest)
    consulted = (cosines is not None, nearness is not None)
    [view] = _views.fetch(
        ("focused", message.digest, question, room, tokenizer.name, consulted),
        lambda: [_focused(message, question, room, tokenizer, cosines, nearness)],
    )
    return _shown_as(plan, at, view)


def _shown_as(plan: Plan, index: int, view: DocumentView) -> Plan:
    message = plan.conversation[index]
    if view.tokens + message.overhead >= plan.size(index):
        return plan
    reason = f"a document of {message.tokens} tokens, shown as {view.level}"
    quotes = tuple(Quote(index, *span) for span in view.spans)
    return plan.rewrite(
        index, as_parts(message, view.text), reason, tokens=view.tokens, quotes=quotes
    )


def _listing(messages: Sequence[Message], room: int, tokenizer: Tokenizer) -> DocumentView:
    room -= tokenizer.count(quoted("documents", _LIST_INTRO, ""))
    ladders = [_overviews(message, room, tokenizer, False) for message in messages]
    while ladders and sum(ladder[0].tokens + 1 for ladder in ladders) > room:
        del ladders[0]
    views = _stepped_down(ladders, room - len(ladders))
    text = quoted("documents", _LIST_INTRO, "\n".join(view.text for view in views)) if views else ""
    levels = ", ".join(view.level for view in views)
    return DocumentView(f"the dropped documents, shown as {levels}", text, tokenizer.count(text))


def _stepped_down(ladders: Sequence[Sequence[DocumentView]], room: int) -> list[DocumentView]:
    """The fullest view of each document. Under pressure, the largest steps down a level."""
    left = [list(ladder) for ladder in ladders]
    excess = sum(ladder[-1].tokens for ladder in left) - room
    while excess > 0 and (able := [ladder for ladder in left if len(ladder) > 1]):
        largest = max(able, key=lambda ladder: ladder[-1].tokens)
        excess -= largest.pop().tokens - largest[-1].tokens
    return [ladder[-1] for ladder in left]


def _overviews(
    message: Message, room: int, tokenizer: Tokenizer, in_place: bool
) -> Sequence[DocumentView]:
    def compute() -> list[DocumentView]:
        document, frame = document_in(message)
        if not in_place:
            return [DocumentView(*overview) for overview in overviews(document, room, tokenizer)]
        before, after = message.text[: frame.start], message.text[frame.stop :]
        if tokenizer.count(before + after) > room // 2:
            before = after = ""
        wrapper = tokenizer.count(_framed(before, _OVERVIEW_INTRO, "", after))
        levels = overviews(document, room - wrapper, tokenizer)
        texts = [_framed(before, _OVERVIEW_INTRO, overview.text, after) for overview in levels]
        return [
            DocumentView(overview.level, text, tokenizer.count(text))
            for overview, text in zip(levels, texts, strict=True)
        ]

    return _views.fetch(("overviews", message.digest, in_place, room, tokenizer.name), compute)


def _focused(
    message: Message,
    question: str | None,
    room: int,
    tokenizer: Tokenizer,
    cosines: Sequence[float] | None,
    nearness: Vectors | None,
) -> DocumentView:
    document, frame = document_in(message)
    before, after = message.text[: frame.start], message.text[frame.stop :]
    index = index_of_document(document, tokenizer)
    query = read_query(question or frame.instruction(message.text))
    ranking = rank(index, query, cosines, nearness)

    # An instruction that was not recognised as one stands at an end, and a tool's verdict does too.
    everything, sizes = np.arange(len(index.passages)), index.traits["tokens"]
    from_edge = np.minimum(sizes.cumsum(), sizes[::-1].cumsum()[::-1])
    edges = everything[from_edge <= room * _EDGE_SHARE]
    # With nothing to go by, as in "proofread this", the whole is covered evenly.
    relevant = ranking.order if ranking.strength > 0.2 else everything[:0]
    order = np.concatenate(
        [_on_pages(index, document, query), edges, relevant, evenly(index, everything)]
    )
    order = order[np.sort(np.unique(order, return_index=True)[1])]

    free = room - tokenizer.count(_framed(before, _PASSAGES_INTRO, "", after))
    overview = _overview_within(document, index.digests[0], int(free * _OVERVIEW_SHARE), tokenizer)
    free -= overview.tokens + 2
    while True:
        found = excerpts(index, order, free, tokenizer)
        text = _framed(before, _PASSAGES_INTRO, f"{overview.text}{SEAM}{found.text}", after)
        size = tokenizer.count(text)
        if size <= room or not found.chosen:
            break
        free -= size - room
    spans = tuple(
        (frame.start + passage.start, frame.start + passage.stop, round(float(score), 2))
        for passage, score in zip(found.passages, ranking.scores[found.chosen], strict=True)
    )
    return DocumentView(f"{overview.level}, with {len(spans)} of its passages", text, size, spans)


def _on_pages(index: Index, document: str, query: Query) -> Numbers:
    """The passages on those pages of a PDF that the question names."""
    found: list[int] = []
    for span in page_spans(document, pages_named(query.text)):
        first, stop = (bisect_left(index.passages, at, key=_START) for at in span)
        found += range(first, stop)
    return np.array(found, np.int64)


def _overview_within(document: str, name: bytes, room: int, tokenizer: Tokenizer) -> DocumentView:
    # Rounded, so that questions of different lengths about one document share the work.
    room = room // 50 * 50

    def compute() -> list[DocumentView]:
        return [DocumentView(*overviews(document, room, tokenizer)[-1])]

    return _views.fetch(("overview", name, room, tokenizer.name), compute)[0]


def _framed(before: str, intro: str, text: str, after: str) -> str:
    parts = (before.rstrip(), quoted("document", intro, text), after.lstrip("\r\n"))
    return SEAM.join(filter(None, parts))
