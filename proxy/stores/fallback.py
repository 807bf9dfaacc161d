"""What one worker remembers while a key-value store is away."""

import threading
import time
from collections.abc import Mapping, Sequence

from proxy.core.memo import Memo

_SIZE = 4 << 20
_LONGEST_LIFE = 300
"""Short, because erasing does not reach it."""


class FallbackStore:
    """A small store in memory, so that an outage does not have each request pay for a summary."""

    def __init__(self) -> None:
        self._values: Memo[str, tuple[bytes, float]] = Memo(_SIZE, lambda kept: 300 + len(kept[0]))
        self._adding = threading.Lock()

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        now = time.monotonic()
        return [kept[0] if kept and kept[1] > now else None for kept in self._values.get_many(keys)]

    def put_many(self, values: Mapping[str, bytes], lifetime: float | None) -> None:
        end = time.monotonic() + min(lifetime or _LONGEST_LIFE, _LONGEST_LIFE)
        for key, value in values.items():
            self._values.put(key, (value, end))

    def add(self, key: str, value: bytes, lifetime: float | None) -> bool:
        with self._adding:
            if is_free := self.get_many([key])[0] is None:
                self.put_many({key: value}, lifetime)
        return is_free

    def delete(self, key: str) -> None:
        self._values.discard(key)
