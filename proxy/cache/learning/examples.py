"""What each answered question taught, and the search for the nearest.

An example is kept beside its entry, under its asker's prefix, and is never changed. So all that
was learned from a user goes with their keys, and workers have nothing to keep in step.
"""

import time
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from proxy.cache.buckets import SUBJECT, Buckets, key_of
from proxy.cache.entries import EXAMPLE, decoded
from proxy.cache.learning.gist import Gist
from proxy.cache.learning.wording import Wording, wording_of
from proxy.cache.query import CacheQuery
from proxy.core.protocols import KeyValueStore
from proxy.retrieval.embeddings import Vectors, normalised, similarities, static_vectors

_BUCKET_SIZE = 128
_MOST_READ = 64
_RECENT = 48
_NEAR = 0.35
"""The cosine from which a question is a neighbour, and below which it is unrelated."""


class Example(msgspec.Struct, frozen=True, array_like=True):
    id: str
    created: float
    user: str
    question: str
    vector: bytes
    wording: msgspec.Raw
    gist: msgspec.Raw
    """Many examples that are read are not looked into, so these are decoded when needed."""
    labels: frozenset[str]
    """Answers that the judge found to agree have one in common."""


@dataclass(frozen=True)
class Neighbour:
    key: str
    example: Example
    score: float

    @cached_property
    def gist(self) -> Gist:
        return _read_gist(self.example.gist)

    @cached_property
    def wording(self) -> Wording:
        return _read_wording(self.example.wording)


_read_example = msgspec.msgpack.Decoder(Example).decode
_read_wording = msgspec.msgpack.Decoder(Wording).decode
_read_gist = msgspec.msgpack.Decoder(Gist).decode


class Examples:
    """A search reads a bounded number of keys, however many are stored. Calls block."""

    def __init__(self, store: KeyValueStore) -> None:
        self._store = store
        self._buckets = Buckets(store, _BUCKET_SIZE)

    def add(
        self, query: CacheQuery, record_id: str, gist: Gist, labels: frozenset[str], lifetime: float
    ) -> None:
        vector = (_vector(query.question) * 127).round().astype(np.int8).tobytes()
        example = Example(
            id=record_id,
            created=time.time(),
            user=query.scope.user,
            question=query.question,
            vector=vector,
            wording=msgspec.Raw(msgspec.msgpack.encode(wording_of(query.question))),
            gist=msgspec.Raw(msgspec.msgpack.encode(gist)),
            labels=labels,
        )
        self._buckets.file(
            query.scope.key(EXAMPLE, query.request),
            msgspec.msgpack.encode(example),
            [_bucket(query), *_subject_buckets(query), *self._pairs_needed(query)],
            lifetime,
            hint=_sketch(query).tobytes().hex(),
        )

    def remove(self, examples: Sequence[Neighbour]) -> None:
        """Their entries stay, and still answer their own questions."""
        for each in examples:
            self._store.delete(each.key)

    def nearest(self, query: CacheQuery) -> list[Neighbour]:
        """Nearest first. They are sought among the newest that share a word or two with it."""
        pairs = _pair_buckets(query, wording_of(query.question).subjects)
        buckets = self._buckets.read([*_subject_buckets(query), *pairs])
        filed = list(dict.fromkeys(chain.from_iterable(buckets)))
        closest = _distances(filed, query).argsort(kind="stable")[:_MOST_READ]
        found = self._read(query, [filed[at] for at in closest])
        return sorted((n for n in found if n.score >= _NEAR), key=lambda n: n.score, reverse=True)

    def unrelated(self, query: CacheQuery) -> list[Neighbour]:
        """Recent examples on other subjects."""
        [filed] = self._buckets.read([_bucket(query)])
        return [each for each in self._read(query, filed[:_RECENT]) if each.score < _NEAR]

    def _pairs_needed(self, query: CacheQuery) -> list[str]:
        """A common word's bucket soon forgets, so two such side by side get one of their own."""
        subjects, held = (
            wording_of(query.question).in_order,
            self._buckets.read(_subject_buckets(query)),
        )
        common = {s for s, keys in zip(subjects, held, strict=True) if len(keys) == _BUCKET_SIZE}
        return _pair_buckets(query, common)

    def _read(self, query: CacheQuery, filed: Sequence[str]) -> list[Neighbour]:
        keys = [key_of(each) for each in filed]
        stored = zip(keys, self._store.get_many(keys), strict=True)
        found = {key: each for key, data in stored if (each := decoded(data, _read_example))}
        if not found:
            return []
        rows = np.frombuffer(b"".join(each.vector for each in found.values()), np.int8)
        vectors = normalised(rows.reshape(len(found), -1).astype(np.float32))
        scores = similarities(vectors, _vector(query.question)).tolist()
        return [Neighbour(*pair, score) for pair, score in zip(found.items(), scores, strict=True)]


@lru_cache(maxsize=64)
def _vector(question: str) -> Vectors:
    vector: Vectors = static_vectors([question.lower()])[0]
    return vector


def _sketch(query: CacheQuery) -> NDArray[np.uint8]:
    """The signs of its vector. The fewer of them differ, the nearer two questions are."""
    return np.packbits(_vector(query.question) > 0)


def _distances(filed: Sequence[str], query: CacheQuery) -> NDArray[np.int64]:
    own = _sketch(query)
    hints = bytes.fromhex("".join(each[-2 * len(own) :] for each in filed))
    sketches = np.frombuffer(hints, np.uint8).reshape(len(filed), len(own))
    return np.bitwise_count(sketches ^ own).sum(axis=1, dtype=np.int64)


def _subject_buckets(query: CacheQuery) -> list[str]:
    return [_bucket(query, subject) for subject in wording_of(query.question).in_order]


def _pair_buckets(query: CacheQuery, among: Container[str]) -> list[str]:
    pairs = pairwise(wording_of(query.question).in_order)
    return [_bucket(query, *sorted(pair)) for pair in pairs if all(s in among for s in pair)]


def _bucket(query: CacheQuery, *subjects: str) -> str:
    """Every example is also filed under no subject."""
    return query.shared_key(SUBJECT, query.context or b"", *subjects)
