"""What all key-value stores share: to a request, a broken one is one that starts again empty."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager

import structlog

from proxy.core.errors import StoreUnavailable
from proxy.stores.fallback import FallbackStore

_log = structlog.get_logger()
_REST = 1.0
"""Seconds for which a store is left alone after a failure, so that requests do not each wait."""


class DisposableStore[B](ABC):
    """A `KeyValueStore` on a backend of type `B`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._resting_until = 0.0
        self._fallback: FallbackStore | None = None

    # For requests. These never fail.

    def get(self, key: str) -> bytes | None:
        return self.get_many([key])[0]

    def get_many(self, keys: Sequence[str]) -> list[bytes | None]:
        if not keys:
            return []
        return self._attempt(self._get_many, FallbackStore.get_many, keys)

    def put(self, key: str, value: bytes, lifetime: float | None = None) -> None:
        self.put_many({key: value}, lifetime)

    def put_many(self, values: Mapping[str, bytes], lifetime: float | None = None) -> None:
        self._attempt(self._put_many, FallbackStore.put_many, values, lifetime)

    def add(self, key: str, value: bytes, lifetime: float | None = None) -> bool:
        return self._attempt(self._add, FallbackStore.add, key, value, lifetime)

    def delete(self, key: str) -> None:
        self._attempt(self._delete, FallbackStore.delete, key)

    def count(self, key: str, amount: int, lifetime: float) -> tuple[int, float] | None:
        """Add to a counter that lives from its first use. Gives its total and its seconds left."""
        return self._attempt(self._count, lambda *_: None, key, amount, lifetime)

    def _attempt[T, *Given](
        self,
        work: Callable[[B, *Given], T],
        instead: Callable[[FallbackStore, *Given], T],
        *given: *Given,
    ) -> T:
        if time.monotonic() >= self._resting_until:
            try:
                with self._backend() as backend:
                    result = work(backend, *given)
                self._fallback = None
                return result
            except StoreUnavailable as error:
                self._resting_until = time.monotonic() + _REST
                _log.warning("disposable store failed", store=self.name, error=str(error))
        fallback = self._fallback = self._fallback or FallbackStore()
        return instead(fallback, *given)

    # For commands. These raise `StoreUnavailable`, as "nothing there" would be a wrong answer.

    def keys(self, prefix: str = "") -> Iterator[str]:
        with self._backend() as backend:
            yield from self._keys(backend, prefix)

    def erase(self, prefix: str, *, always_wipe: bool = False) -> int:
        """Delete the keys that start so, and say how many there were."""
        with self._backend() as backend:
            keys = list(self._keys(backend, prefix))
            for key in keys:
                self._delete(backend, key)
            if keys or always_wipe:
                self._wipe(backend)
        return len(keys)

    def check(self) -> None:
        with self._backend() as backend:
            self._put_many(backend, {"check": b""}, 1)
            self._delete(backend, "check")

    @abstractmethod
    def neighbours(self) -> list[str]:
        """The names of all the stores that are kept in the same place."""

    @abstractmethod
    def close(self) -> None: ...

    # For backends to fill in.

    @abstractmethod
    def _backend(self) -> AbstractContextManager[B]:
        """Within it, the backend's errors become `StoreUnavailable`."""

    @abstractmethod
    def _get_many(self, backend: B, keys: Sequence[str], /) -> list[bytes | None]: ...

    @abstractmethod
    def _put_many(
        self, backend: B, values: Mapping[str, bytes], lifetime: float | None, /
    ) -> None: ...

    @abstractmethod
    def _add(self, backend: B, key: str, value: bytes, lifetime: float | None, /) -> bool: ...

    @abstractmethod
    def _delete(self, backend: B, key: str, /) -> None: ...

    @abstractmethod
    def _count(
        self, backend: B, key: str, amount: int, lifetime: float, /
    ) -> tuple[int, float]: ...

    @abstractmethod
    def _keys(self, backend: B, prefix: str, /) -> Iterator[str]: ...

    @abstractmethod
    def _wipe(self, backend: B, /) -> None:
        """Remove the traces of deleted values."""
