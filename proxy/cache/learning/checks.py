"""How often a learned answer differed from a fresh one, and so which of them are served."""

import math
from collections.abc import Sequence

import msgspec

from proxy.cache.entries import decoded
from proxy.cache.query import CacheQuery
from proxy.core.protocols import KeyValueStore

_KIND = "checks"
_KEPT = 200
_LIFETIME = 30 * 24 * 3600
# Each bound on the error rate holds nine times in ten.
_Z = 1.28


class Check(msgspec.Struct, frozen=True, array_like=True):
    at: float
    failed: bool
    was_trusted: bool
    """The answer would have been served, had it not been picked for a check."""


_read = msgspec.msgpack.Decoder(list[Check]).decode


class Checks:
    """The latest checks of each scope and prompt: of firm groups, and of the rest. Calls block."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store

    def allow(self, query: CacheQuery, accepted: float, *, is_firm: bool) -> bool:
        """Firm groups are served until shown to be too often wrong, and the rest once shown not."""
        lowest, highest = _bounds(self._under(_key(query, is_firm)))
        return (lowest if is_firm else highest) <= accepted

    def add(self, query: CacheQuery, check: Check, *, is_firm: bool) -> None:
        key = _key(query, is_firm)
        checks = [*self._under(key), check]
        self._store.put(key, msgspec.msgpack.encode(checks[-_KEPT:]), _LIFETIME)

    def since(self, start: float) -> list[Check]:
        """This is slow, and meant for commands."""
        keys = [key for key in self._store.keys("") if f"/{_KIND}/" in key]
        return [check for key in keys for check in self._under(key) if check.at >= start]

    def _under(self, key: str) -> list[Check]:
        return decoded(self._store.get(key), _read) or []


def _key(query: CacheQuery, is_firm: bool) -> str:
    return query.shared_key(_KIND, query.context or b"", str(is_firm))


def _bounds(checks: Sequence[Check]) -> tuple[float, float]:
    """Wilson's interval for the share that fails."""
    if not checks:
        return 0, 1
    count, failed = len(checks), sum(check.failed for check in checks)
    middle = failed + _Z**2 / 2
    spread = _Z * math.sqrt(failed * (count - failed) / count + _Z**2 / 4)
    return (middle - spread) / (count + _Z**2) if failed else 0, (middle + spread) / (count + _Z**2)
