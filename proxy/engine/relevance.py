"""Asking how near each passage is to a question, of an embedding model or of the word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from proxy.core.body import digest
from proxy.core.plan import Need, Plan
from proxy.engine.scene import Scene

# These bring numpy, which start-up should not wait for.
if TYPE_CHECKING:
    from proxy.retrieval.embeddings import Vectors
    from proxy.retrieval.index import Index
    from proxy.retrieval.query import Query


@dataclass(frozen=True, slots=True)
class SimilarityNeed(Need):
    """A need for each passage's cosine with a question."""

    question: str
    passages: Sequence[str]


@dataclass(frozen=True, slots=True)
class MeaningNeed(Need):
    """A need for each passage's nearness to a question that is in another language."""

    index: Index
    query: Query


def similarity(
    plan: Plan, scene: Scene, question: str, passages: Sequence[str], name: bytes
) -> tuple[Plan, Sequence[float] | None]:
    """The cosines once they have been supplied. `name` must stand for the passages."""
    key = f"similarity/{digest(name + question.encode(errors='replace')).hex()}"
    if key in scene.supplied or not passages or not question.strip():
        return plan, cast("Sequence[float] | None", scene.supplied.get(key))
    return plan.needing(SimilarityNeed(key, question, passages)), None


def meaning(plan: Plan, scene: Scene, index: Index, query: Query) -> tuple[Plan, Vectors | None]:
    """The word vectors' scores once they have been supplied. They serve only across languages."""
    wanted = MeaningNeed in scene.suppliable and not query.about_whole
    if not wanted or not index.is_foreign_to(query.language):
        return plan, None
    asked = query.search_text.encode(errors="replace")
    key = f"meaning/{digest(b''.join([*index.digests, asked])).hex()}"
    if key in scene.supplied:
        return plan, cast("Vectors | None", scene.supplied[key])
    return plan.needing(MeaningNeed(key, index, query)), None
