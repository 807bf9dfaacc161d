"""A bounded in-process cache for values that are derived from content."""

from collections.abc import Callable, Hashable, Iterable
from typing import ClassVar, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    """Keeps recently used values, up to a total weight.

    Values live in two generations, and the old one is dropped whole when the young one fills.
    Unlike an LRU list, a hit is then one dictionary lookup with no lock, which matters when a
    request looks up each of a thousand messages. A race between threads costs only a recount.
    """

    scale: ClassVar[float] = 1.0
    """Multiplies every capacity in this process."""

    def __init__(self, capacity: int, weigh: Callable[[V], int] = lambda _: 1) -> None:
        self._generation_size = capacity // 2
        self._weigh = weigh
        self._young: dict[K, V] = {}
        self._old: dict[K, V] = {}
        self._weight = 0

    def get(self, key: K) -> V | None:
        value = self._young.get(key)
        if value is None and (value := self._old.get(key)) is not None:
            self.put(key, value)
        return value

    def get_many(self, keys: Iterable[K]) -> list[V | None]:
        young = self._young.get
        return [young(key) or self.get(key) for key in keys]

    def put(self, key: K, value: V) -> V:
        if self._weight >= self._generation_size * self.scale:
            self._old, self._young, self._weight = self._young, {}, 0
        self._young[key] = value
        self._weight += self._weigh(value)
        return value

    def discard(self, key: K) -> None:
        """Forget a value that another has superseded."""
        self._old.pop(key, None)
        if (value := self._young.pop(key, None)) is not None:
            self._weight -= self._weigh(value)

    def fetch(self, key: K, compute: Callable[[], V]) -> V:
        """The value under this key, computed and kept if it is absent."""
        if (value := self.get(key)) is None:
            value = self.put(key, compute())
        return value
