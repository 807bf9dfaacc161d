"""Asking an embedding model how near each passage is to a question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from proxy.core.body import digest
from proxy.core.plan import Need, Plan
from proxy.engine.scene import Scene


@dataclass(frozen=True, slots=True)
class SimilarityNeed(Need):
    """A need for each passage's cosine with a question."""

    question: str
    passages: Sequence[str]


def similarity(
    plan: Plan, scene: Scene, question: str, passages: Sequence[str], name: bytes
) -> tuple[Plan, Sequence[float] | None]:
    """The cosines once they have been supplied. `name` must stand for the passages."""
    key = f"similarity/{digest(name + question.encode(errors='replace')).hex()}"
    if key in scene.supplied or not passages or not question.strip():
        return plan, cast("Sequence[float] | None", scene.supplied.get(key))
    return plan.needing(SimilarityNeed(key, question, passages)), None
