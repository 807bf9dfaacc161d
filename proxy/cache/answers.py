"""Finding the stored answer to a query, tier by tier, in a few keyed reads."""

import asyncio
import time
from collections.abc import Sequence

from proxy.cache.buckets import LIKE, NEAR, SAME
from proxy.cache.entries import ENTRY, CachedAnswer, Entries
from proxy.cache.matching.question import Question, read
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery, Hit, Tier
from proxy.core.protocols import KeyValueStore

# Grammar does the deciding. This only stops rewrites from adding up to another question.
_LEAST_SIMILAR = 0.5
_LEAST_BORDERLINE = 0.7
_MOST_BORDERLINE = 24

Candidate = tuple[CachedAnswer, Question]


class Answers:
    def __init__(self, store: KeyValueStore, options: CacheOptions) -> None:
        self._entries = Entries(store)
        self._options = options

    async def find(self, query: CacheQuery) -> Hit | None:
        return await asyncio.to_thread(lambda: self._exact(query) or self._reworded(query))

    async def find_exact(self, query: CacheQuery) -> Hit | None:
        return await asyncio.to_thread(self._exact, query)

    async def borderline(self, query: CacheQuery) -> Hit | None:
        """The closest entry that differs by a word or two, for a judge to decide on."""
        return await asyncio.to_thread(self._near, query)

    async def keep(self, query: CacheQuery, entry: CachedAnswer, lifetime: float) -> None:
        await asyncio.to_thread(self._file, query, entry, lifetime)

    def _file(self, query: CacheQuery, entry: CachedAnswer, lifetime: float) -> None:
        buckets = self._exact_buckets(query)
        if not entry.exact_only and (question := self._read(query)):
            buckets += {self._bucket(query, each) for each in self._answered(question)}
            buckets += self._near_buckets(query, question)
        self._entries.put(query.scope.key(ENTRY, query.request), entry, buckets, lifetime)

    def _exact(self, query: CacheQuery) -> Hit | None:
        own = self._entries.get(query.scope.key(ENTRY, query.request))
        shared = self._entries.filed_under(self._exact_buckets(query), most=1)
        fresh = _fresh(query, [own, *shared] if own else shared)
        return Hit(fresh[0], "exact") if fresh else None

    def _reworded(self, query: CacheQuery) -> Hit | None:
        if not (question := self._read(query)):
            return None
        candidates = _candidates(query, self._entries.filed_under([self._bucket(query, question)]))
        for entry, other in candidates:
            if other.plain == question.plain:
                return Hit(entry, "normalised")
        if not self._options.reads_grammar:
            return None
        passing = [
            (entry, answered)
            for entry, other in candidates
            for answered in self._answered(other)
            if answered.words == question.words
        ]
        return _closest(question, passing, "similar", _LEAST_SIMILAR)

    def _near(self, query: CacheQuery) -> Hit | None:
        if not (question := self._read(query)):
            return None
        entries = self._entries.filed_under(self._near_buckets(query, question), _MOST_BORDERLINE)
        open_cases = [
            (entry, other)
            for entry, other in _candidates(query, entries)
            if sorted(other.words) != sorted(question.words)
        ]
        return _closest(question, open_cases, "judged", _LEAST_BORDERLINE)

    def _read(self, query: CacheQuery) -> Question | None:
        return read(query.question) if query.context and self._options.match != "exact" else None

    def _answered(self, question: Question) -> list[Question]:
        """A shared answer is not served for a part: the rest may tell of its author."""
        return [question, *(() if self._options.share_between_users else question.parts)]

    def _exact_buckets(self, query: CacheQuery) -> list[str]:
        """Where other users look for it. Its author knows the entry's own key."""
        return [query.shared_key(SAME, query.request)] if query.is_shared else []

    def _bucket(self, query: CacheQuery, question: Question) -> str:
        return query.shared_key(LIKE, query.context or b"", question.signature)

    def _near_buckets(self, query: CacheQuery, question: Question) -> list[str]:
        if not self._options.judge or not self._options.reads_grammar:
            return []
        signatures = sorted(question.near_signatures, key=len, reverse=True)
        return [query.shared_key(NEAR, query.context or b"", each) for each in signatures]


def _fresh(query: CacheQuery, entries: Sequence[CachedAnswer]) -> list[CachedAnswer]:
    newest_first = sorted(entries, key=lambda entry: entry.created, reverse=True)
    return [entry for entry in newest_first if time.time() - entry.created < query.max_age]


def _candidates(query: CacheQuery, entries: Sequence[CachedAnswer]) -> list[Candidate]:
    usable = [entry for entry in _fresh(query, entries) if not entry.exact_only]
    return [(entry, other) for entry in usable if (other := read(entry.question))]


def _closest(
    question: Question, candidates: Sequence[Candidate], tier: Tier, least: float
) -> Hit | None:
    if not candidates:
        return None
    from proxy.retrieval.embeddings import similarities, static_vectors

    vectors = static_vectors([question.plain, *(other.plain for _, other in candidates)])
    scores = similarities(vectors[1:], vectors[0])
    best = int(scores.argmax())
    score = round(float(scores[best]), 3)
    return Hit(candidates[best][0], tier, score) if score >= least else None
