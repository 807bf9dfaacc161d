"""What the cache is asked, whatever the request's dialect."""

from dataclasses import dataclass
from typing import Literal

from proxy.cache.entries import CachedAnswer
from proxy.core.scope import Scope

Tier = Literal["exact", "normalised", "similar", "judged"]


@dataclass(frozen=True, slots=True)
class CacheQuery:
    scope: Scope
    request: bytes
    """The digest of everything that can affect the answer."""
    context: bytes | None
    """The same less the question's text, or None if no other wording may stand in for it."""
    question: str
    max_age: float
    is_changing: bool = False
    """It asks about the present, or the asker's own state."""


@dataclass(frozen=True, slots=True)
class Hit:
    entry: CachedAnswer
    tier: Tier
    score: float = 1.0
    """The cosine of the two questions' embeddings."""
