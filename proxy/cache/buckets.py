"""Lists of keys, by which a question finds what was stored for other wordings."""

from collections.abc import Callable, Sequence

from proxy.core.protocols import KeyValueStore
from proxy.core.scope import Scope

KINDS = SAME, LIKE, NEAR, SUBJECT = "same", "like", "near", "subject"
"""A bucket is for one request, one reading by grammar, one reading less a word, or one word."""


class Buckets:
    """Each holds the newest keys that were filed under it. Calls block, as the store's do.

    A key may be followed by `#` and a hint, by which to choose among keys without reading them.
    """

    def __init__(self, store: KeyValueStore, size: int) -> None:
        self._store, self._size = store, size

    def read(self, buckets: Sequence[str]) -> list[list[str]]:
        """The keys in each, newest first."""
        return [_keys_in(bucket) for bucket in self._store.get_many(buckets)]

    def file(
        self, key: str, value: bytes, buckets: Sequence[str], lifetime: float, hint: str = ""
    ) -> None:
        """Two workers may fill one bucket at once and lose a key, which costs only a miss."""
        values, filed = {key: value}, f"{key}#{hint}" if hint else key
        for bucket, held in zip(buckets, self.read(buckets), strict=True):
            values[bucket] = " ".join(list(dict.fromkeys([filed, *held]))[: self._size]).encode()
        self._store.put_many(values, lifetime)


def unfile(
    store: KeyValueStore, prefix: str, erased: Callable[[str], bool], lifetime: float
) -> None:
    """Take erased keys out of the buckets under a prefix, whose names hint at what was asked.

    This is slow, and meant for commands.
    """
    for bucket in [key for key in store.keys(prefix) if key.rpartition("/")[0].endswith(KINDS)]:
        held = _keys_in(store.get(bucket))
        if not (left := [key for key in held if not erased(key_of(key))]):
            store.delete(bucket)
        elif left != held:
            store.put(bucket, " ".join(left).encode(), lifetime)


def unfile_user(store: KeyValueStore, prefix: str, lifetime: float) -> None:
    """Take a user's keys out of the buckets that the users of their tenant share."""
    shared = Scope(prefix.partition("/")[0]).prefix
    unfile(store, shared, lambda key: key.startswith(prefix), lifetime)


def key_of(filed: str) -> str:
    return filed.partition("#")[0]


def _keys_in(bucket: bytes | None) -> list[str]:
    return bucket.decode(errors="replace").split() if bucket else []
