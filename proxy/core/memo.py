"""A bounded in-process cache for values that are derived from content."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import ClassVar, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Memo(Generic[K, V]):
    """Keeps values up to a total weight, and drops those that have gone unused for longest.

    The newest value stays whatever it weighs. Two threads may compute the same value, which costs
    only the time.
    """

    scale: ClassVar[float] = 1.0
    """Multiplies the capacities in this process."""

    def __init__(
        self, capacity: int, weigh: Callable[[V], int] = lambda _: 1, *, scales: bool = True
    ) -> None:
        self._capacity, self._weigh, self._scales = capacity, weigh, scales
        self._values: OrderedDict[K, V] = OrderedDict()
        self._weight = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._values)

    def get(self, key: K) -> V | None:
        with self._lock:
            if (value := self._values.get(key)) is not None:
                self._values.move_to_end(key)
        return value

    def get_many(self, keys: Sequence[K]) -> list[V | None]:
        """As `get`, but quicker for each of a request's thousand messages."""
        with self._lock:
            found = list(map(self._values.get, keys))
            for key, value in zip(keys, found, strict=True):
                if value is not None:
                    self._values.move_to_end(key)
        return found

    def put(self, key: K, value: V) -> V:
        capacity = self._capacity * self.scale if self._scales else self._capacity
        with self._lock:
            self._remove(key)
            self._values[key] = value
            self._weight += self._weigh(value)
            while self._weight > capacity and len(self._values) > 1:
                self._weight -= self._weigh(self._values.popitem(last=False)[1])
        return value

    def discard(self, key: K) -> None:
        """Forget a value that another has superseded."""
        with self._lock:
            self._remove(key)

    def fetch(self, key: K, compute: Callable[[], V]) -> V:
        """The value under this key, computed and kept if it is absent."""
        if (value := self.get(key)) is None:
            value = self.put(key, compute())
        return value

    def _remove(self, key: K) -> None:
        if key in self._values:
            self._weight -= self._weigh(self._values.pop(key))
