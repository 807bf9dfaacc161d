"""Stored answers.

An entry's key starts with its author's prefix, even when it is shared, and buckets hold nothing
but keys. So erasing a user's keys erases all that they asked and were told.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import msgspec

from proxy.cache.buckets import Buckets, unfile
from proxy.core.protocols import KeyValueStore

ENTRY, EXAMPLE = "answer", "example"
_BUCKET_SIZE = 8


class CachedAnswer(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    """The archive record of the request that was answered."""
    created: float
    tenant: str
    user: str
    model: str
    mode: str
    question: str
    body: bytes
    exact_only: bool = False
    """No other wording may have this answer."""


_read_entry = msgspec.msgpack.Decoder(CachedAnswer).decode


class Entries:
    """Calls block, as the store's do."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self._buckets = Buckets(store, _BUCKET_SIZE)

    def get(self, key: str) -> CachedAnswer | None:
        return decoded(self._store.get(key), _read_entry)

    def filed_under(self, buckets: Sequence[str], most: int = _BUCKET_SIZE) -> list[CachedAnswer]:
        """The entries in these buckets, each bucket's newest first."""
        keys = list(dict.fromkeys(key for held in self._buckets.read(buckets) for key in held))
        found = (decoded(data, _read_entry) for data in self._store.get_many(keys[:most]))
        return [entry for entry in found if entry]

    def put(self, key: str, entry: CachedAnswer, buckets: Sequence[str], lifetime: float) -> None:
        self._buckets.file(key, msgspec.msgpack.encode(entry), buckets, lifetime)

    def walk(self, prefix: str = "") -> Iterator[tuple[str, CachedAnswer]]:
        """Every entry with its key. This is slow, and meant for commands."""
        for key in self._store.keys(prefix):
            if f"/{ENTRY}/" in key and (entry := self.get(key)):
                yield key, entry

    def erase(self, keys: Iterable[str], lifetime: float) -> None:
        """Erase entries with what was learned from them. This is slow too."""
        for key in keys:
            self._store.delete(key)
        left = set(self._store.keys())
        orphans = {key for key in left if entry_key(key) not in left}
        for key in orphans:
            self._store.delete(key)
        unfile(self._store, "", lambda key: key in orphans or key not in left, lifetime)


def entry_key(example_key: str) -> str:
    return example_key.replace(f"/{EXAMPLE}/", f"/{ENTRY}/")


def decoded[T](data: bytes | None, read: Callable[[bytes], T]) -> T | None:
    """None for what is absent or damaged."""
    try:
        return read(data) if data else None
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
