"""A provider's documents, ready to be searched."""

from collections.abc import Sequence

import msgspec
import numpy as np

from proxy.core.body import digest
from proxy.core.material import Material
from proxy.core.model import Tokenizer
from proxy.retrieval.index import Index, index_of_texts
from proxy.retrieval.matching import match
from proxy.retrieval.query import Query, read_query
from proxy.retrieval.ranking import rank
from proxy.sources.providers import Document
from proxy.sources.sizes import size_of
from proxy.text.tokens import O200K

_MOST_PASSAGES = 24
_WEAKEST_MATCH = 0.2


class DocumentLibrary:
    def __init__(self, source: str, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.version = digest(msgspec.msgpack.encode(documents)).hex()[:12]
        self.unread = [f"{each.name} ({each.problem})" for each in documents if each.problem]
        self._source = source
        self._pinned = [each for each in documents if each.pinned and each.text]
        self._searched = [each for each in documents if not each.pinned and each.text]
        # As a heading, a document's name counts towards each of its passages.
        texts = [f"# {each.name}\n\n{each.text}" for each in self._searched]
        self._index = index_of_texts(texts, O200K) if texts else None

    def offer(self, question: str, tokenizer: Tokenizer) -> list[Material]:
        """What is pinned, then the passages that bear most on the question, in their own order."""
        offers = [(each.name, each.text, 1.0, True) for each in self._pinned]
        if self._index:
            best = _best_passages(self._index, read_query(question))
            for number in sorted(best):
                passage = self._index.passages[number]
                weight = round(1 - best.index(number) / _MOST_PASSAGES, 2)
                offers.append((self._searched[passage.source].name, passage.text, weight, False))
        return [
            Material(
                source=self._source,
                name=name,
                text=(labelled := f"[{self._source}: {name}]\n{text.strip()}"),
                version=self.version,
                kind="provided",
                tokens=size_of(labelled, tokenizer),
                weight=weight,
                pinned=pinned,
            )
            for name, text, weight, pinned in offers
        ]


def _best_passages(index: Index, query: Query) -> list[int]:
    ranking = rank(index, query)
    order, sources = ranking.order, index.traits["source"]
    if len(order) and not query.about_whole:
        # Passages gain from their neighbours, but the next file along is no neighbour.
        matching = sources[match(index, query.words).alone > _WEAKEST_MATCH]
        order = order[np.isin(sources[order], matching)]
    return [int(number) for number in order[: max(3, round(_MOST_PASSAGES * ranking.strength))]]
