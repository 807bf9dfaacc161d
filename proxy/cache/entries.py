"""Stored answers, and the buckets by which other wordings find them.

An entry's key starts with its author's prefix, even when it is shared, and buckets hold nothing
but keys. So erasing a user's keys erases all that they asked and were told.
"""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from proxy.core.protocols import KeyValueStore

ENTRY = "answer"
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

    def get(self, key: str) -> CachedAnswer | None:
        return _decoded(self._store.get(key))

    def filed_under(self, buckets: Sequence[str], most: int = _BUCKET_SIZE) -> list[CachedAnswer]:
        """The entries in these buckets, each bucket's newest first."""
        held = self._store.get_many(buckets)
        keys = list(dict.fromkeys(key for bucket in held for key in _keys_in(bucket)))[:most]
        return [entry for entry in map(_decoded, self._store.get_many(keys)) if entry]

    def put(self, key: str, entry: CachedAnswer, buckets: Sequence[str], lifetime: float) -> None:
        """Two workers may fill one bucket at once and lose a key, which costs only a miss."""
        values = {key: msgspec.msgpack.encode(entry)}
        for bucket, held in zip(buckets, self._store.get_many(buckets), strict=True):
            keys = list(dict.fromkeys([key, *_keys_in(held)]))
            values[bucket] = " ".join(keys[:_BUCKET_SIZE]).encode()
        self._store.put_many(values, lifetime)

    def walk(self, prefix: str = "") -> Iterator[tuple[str, CachedAnswer]]:
        """Every entry with its key. This is slow, and meant for commands."""
        for key in self._store.keys(prefix):
            if f"/{ENTRY}/" in key and (entry := self.get(key)):
                yield key, entry

    def erase(self, keys: Iterable[str]) -> None:
        """The buckets that name them are left to expire."""
        for key in keys:
            self._store.delete(key)


def _decoded(data: bytes | None) -> CachedAnswer | None:
    try:
        return _read_entry(data) if data else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _keys_in(bucket: bytes | None) -> list[str]:
    return bucket.decode(errors="replace").split() if bucket else []
