"""A provider's documents, ready to be searched."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from proxy.core.body import digest
from proxy.core.conversation import Conversation
from proxy.core.material import Material
from proxy.core.model import Model
from proxy.retrieval.index import index_of_texts
from proxy.retrieval.matching import match
from proxy.retrieval.query import Query, read_query
from proxy.retrieval.ranking import rank
from proxy.sources.providers import Document, unread_among
from proxy.sources.providers.naming import FileNames
from proxy.sources.providers.parts import parts_of
from proxy.sources.sizes import size_of
from proxy.text.pages import page_title, pages_named
from proxy.text.passages import width_for
from proxy.text.tokens import O200K

_MOST_PASSAGES = 24
_WEAKEST_MATCH = 0.2
_MOST_NAMED = 3
_LARGEST_WHOLE = 50_000
"""In tokens. What is offered is archived, whether it is sent or not."""
_FOLLOW_UP_WORDS = 6
"""A question with no more words of substance than this may lean on those before it."""
_EARLIER_QUESTIONS = 3
_PASSAGES_KEPT = 2


class DocumentLibrary:
    def __init__(self, source: str, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.version = digest(msgspec.msgpack.encode(documents)).hex()[:12]
        self.unread = unread_among(documents)
        self._source = source
        self._pinned = [each for each in documents if each.pinned and each.text]
        self._searched = [each for each in documents if not each.pinned and each.text]
        self._names = FileNames([each.name for each in self._searched])
        self._parts = [
            part for number, each in enumerate(self._searched) for part in parts_of(each, number)
        ]
        self._index = index_of_texts([part.indexed for part in self._parts], O200K)
        documents_of_parts = np.array([part.document for part in self._parts], np.int64)
        self._document_of = documents_of_parts[self._index.traits["source"]]
        """By passage."""

    def offer(self, conversation: Conversation, model: Model) -> list[Material]:
        """What is pinned, any file that is asked for, and the best passages in their own order."""

        def material(name: str, place: str, text: str, weight: float) -> Material:
            labelled = f"[{self._source}: {name}] {place}".rstrip() + f"\n{text.strip()}"
            tokens = size_of(labelled, model.tokenizer)
            return Material(self._source, name, labelled, self.version, "provided", tokens, weight)

        offers = [
            replace(material(each.name, "", each.text, 1.0), pinned=True) for each in self._pinned
        ]
        if not self._parts:
            return offers
        query = read_query(conversation.question_text)
        named = self._names.named_in(query.text)[:_MOST_NAMED]
        for each in (self._searched[number] for number in named):
            if len(each.text) <= width_for(each.text, min(model.window, _LARGEST_WHOLE)):
                offers.append(replace(material(each.name, "", each.text, 1.0), whole=True))
        best = self._wanted(conversation, query, named)
        passages: dict[int, Material] = {}
        for position, number in enumerate(best):
            passage = self._index.passages[number]
            part = self._parts[passage.source]
            text, weight = part.quote(passage), round(1 - (position + 1) / _MOST_PASSAGES, 2)
            offer = material(part.name, part.place, text, weight)
            # The passages of one long row are all that row.
            if text.strip() and all(offer.text != other.text for other in passages.values()):
                passages[number] = offer
        return offers + [passages[number] for number in sorted(passages)]

    def _wanted(self, conversation: Conversation, query: Query, named: Sequence[int]) -> list[int]:
        """The passages for the newest question, best first."""
        earlier = _said_before(conversation, "u", _EARLIER_QUESTIONS)
        kept: list[int] = []
        if earlier and query.size <= _FOLLOW_UP_WORDS:
            # "Is it in stock?" has no word of the row that it is about.
            for question in earlier:
                kept += self._ranked(read_query(question))[:_PASSAGES_KEPT]
            previous = "\n".join([earlier[0], *_said_before(conversation, "a", 1)])
            query = read_query(conversation.question_text, previous)
        own = self._ranked(query)
        first = own[: 1 if query.borrowed else _PASSAGES_KEPT]
        order = [*self._on_pages(query, named or self._documents(own[:1])), *first, *kept, *own]
        return list(dict.fromkeys(order))[:_MOST_PASSAGES]

    def _ranked(self, query: Query) -> list[int]:
        ranking = rank(self._index, query)
        order = ranking.order
        if len(order) and not query.about_whole:
            # Passages gain from their neighbours, but the next file along is no neighbour.
            matches = match(self._index, query.words, query.borrowed).alone > _WEAKEST_MATCH
            order = order[np.isin(self._document_of[order], self._document_of[matches])]
        return [int(number) for number in order[: max(3, round(_MOST_PASSAGES * ranking.strength))]]

    def _documents(self, passages: Sequence[int]) -> list[int]:
        return [int(self._document_of[number]) for number in passages]

    def _on_pages(self, query: Query, documents: Sequence[int]) -> list[int]:
        """The passages of these documents that are on a page which the question names."""
        if not (pages := pages_named(query.text)):
            return []
        titles = {page_title(number) for each in pages for number in each[:_MOST_PASSAGES]}
        parts = [
            number
            for number, part in enumerate(self._parts)
            if part.document in documents and part.place.partition(" > ")[0] in titles
        ]
        return [int(at) for at in np.flatnonzero(np.isin(self._index.traits["source"], parts))]


def _said_before(conversation: Conversation, voice: str, most: int) -> list[str]:
    """The words of one speaker before the question, newest first."""
    said, at = list[str](), conversation.question
    while len(said) < most and (at := conversation.voices.rfind(voice, 0, at)) >= 0:
        said.append(conversation[at].own_words)
    return said
