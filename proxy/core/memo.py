"""A bounded in-process cache for values that are derived from content."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from itertools import compress, repeat
from operator import attrgetter, is_not
from typing import Any, ClassVar

_MOST_SPARED = 1000


class Memo[K: Hashable, V]:
    """Keeps values up to a total weight, and drops the oldest of those that are not in use.

    A value that was used goes to the back of the queue when its turn comes. The newest value stays
    whatever it weighs. Two threads may compute the same value, which costs only the time.
    """

    scale: ClassVar[float] = 1.0
    """Multiplies the capacities in this process."""

    def __init__(self, capacity: int, weigh: Callable[[V], int] = lambda _: 1) -> None:
        self._capacity, self._weigh = capacity, weigh
        self._values: OrderedDict[K, V] = OrderedDict()
        self._used: set[K] = set()
        self._weight = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._values)

    def get(self, key: K) -> V | None:
        with self._lock:
            if (value := self._values.get(key)) is not None:
                self._used.add(key)
        return value

    def get_many(self, keys: Sequence[K]) -> list[V | None]:
        """As `get`, but quicker for each of a request's thousand messages."""
        with self._lock:
            found = list(map(self._values.get, keys))
            self._used.update(compress(keys, map(is_not, found, repeat(None))))
        return found

    def put(self, key: K, value: V) -> V:
        capacity = self._capacity * self.scale
        weight = self._weigh(value)
        with self._lock:
            self._remove(key)
            while self._values and self._weight + weight > capacity:
                self._remove(self._oldest_unused())
            self._values[key] = value
            self._weight += weight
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

    def _oldest_unused(self) -> K:
        """Where all are in use, it gives one up rather than keep the caller waiting."""
        for _ in range(_MOST_SPARED):
            if (oldest := next(iter(self._values))) not in self._used:
                break
            self._used.remove(oldest)
            self._values.move_to_end(oldest)
        return next(iter(self._values))

    def _remove(self, key: K) -> None:
        if key in self._values:
            self._used.discard(key)
            self._weight -= self._weigh(self._values.pop(key))


HISTORIES: Memo[Any, Any] = Memo(126_000_000, attrgetter("weight"))
"""The messages and the indexes of live conversations. Each value has its bytes as its `weight`.

They share one allowance, because which of the two is larger depends on the language.
"""
