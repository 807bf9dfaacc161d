"""What the cache is asked, whatever the request's dialect."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from proxy.cache.entries import CachedAnswer
from proxy.core.scope import Scope

Tier = Literal["exact", "normalised", "similar", "learned", "judged"]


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
    is_shared: bool = False
    """All users of its tenant share their answers."""

    def shared_key(self, kind: str, *names: str | bytes) -> str:
        """A key that is the same for all who may share an answer."""
        scope = Scope(self.scope.tenant) if self.is_shared else self.scope
        return scope.key(kind, str(self.is_shared), *names)


class Source(NamedTuple):
    """A stored question that a hit rests on."""

    id: str
    user: str
    question: str


@dataclass(frozen=True, slots=True)
class Hit:
    entry: CachedAnswer
    tier: Tier
    score: float = 1.0
    """The cosine of the two questions' embeddings."""
    agreeing: tuple[Source, ...] = ()
    """The other questions that got the same answer, if it was learned from them."""

    @property
    def sources(self) -> list[Source]:
        return [Source(self.entry.id, self.entry.user, self.entry.question), *self.agreeing]
