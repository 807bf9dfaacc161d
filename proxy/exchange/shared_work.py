"""A long conversation's counts and index, kept in a disposable store.

With them, a worker that does not have a conversation in memory pays only for what is new in it.
They are shortcuts: with or without them, the prompt is the same.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice

import msgspec
import structlog

from proxy.archive.erasures import erased_since
from proxy.core.body import landmarks
from proxy.core.memo import Memo
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Counts, Dialect, KeyValueStore, Request
from proxy.core.scope import Scope
from proxy.core.threads import before_blocking
from proxy.exchange.headers import ARCHIVE
from proxy.exchange.sealing import sealed, unsealed
from proxy.exchange.stages import Parsed
from proxy.stores.database import Database

SHARED_WORK = "work"
"""The name of its store."""

_log = structlog.get_logger()
_LIFETIME = 6 * 3600
_FEWEST_TOKENS = 6000
"""A shorter conversation is worked out again about as quickly as it is fetched."""
_LEAST_GROWTH, _GROWTH = 16_000, 1 / 5
"""Work is stored again once it has grown by this many tokens, and by this share.

To store it more often would cost more than to do the missing part again.
"""
_MOST_WAITING = 16
_LANDMARKS_TRIED = 3


class SharedWork:
    """Fetches on the caller's thread, and stores on its own, so that no answer waits for that."""

    def __init__(self, store: KeyValueStore, database: Database) -> None:
        self._store, self._database = store, database
        self._stored: Memo[str, int] = Memo(5000)
        """By key, how many tokens the stored work covers."""
        self._thread = ThreadPoolExecutor(1, "shared-work")
        self._places = threading.Semaphore(_MOST_WAITING)

    def close(self) -> None:
        self._thread.shutdown()

    def counts(self, scope: Scope, dialect: Dialect, request: Request, model: Model) -> Counts:
        """The sizes that are stored for a request's items. This blocks."""
        found = self._fetch(_counts_keys(scope, dialect, request, model))
        return msgspec.msgpack.decode(found, type=Counts) if found else {}

    def share_counts(self, parsed: Parsed) -> None:
        dialect, request, conversation = parsed.dialect, parsed.request, parsed.conversation
        if _is_worth_sharing(parsed, len(conversation)):
            self._store_later(
                parsed,
                _counts_keys(parsed.scope, dialect, request, parsed.model),
                conversation.tokens,
                lambda: msgspec.msgpack.encode(dialect.counts_in(request, conversation)),
            )

    def with_index(self, parsed: Parsed, decide: Callable[[], Plan]) -> Plan:
        """Plan with any stored index at hand, and store the one that results. This blocks."""
        conversation, tokenizer = parsed.conversation, parsed.model.tokenizer
        is_searched = any("recall" in step.names for step in parsed.selection.mode.steps)
        if not (is_searched and _is_worth_sharing(parsed, conversation.question)):
            return decide()
        # These bring numpy, which requests that fit should not wait for.
        from proxy.engine.recall import packing
        from proxy.retrieval.kept import start_of

        lead = conversation.lead
        digests = conversation.digests[lead : conversation.question]
        if not start_of(digests, tokenizer) and (
            found := self._fetch(_index_keys(parsed, digests))
        ):
            packing.restore(found, tokenizer)
        plan = decide()
        # An index holds words, so it is stored only for a request that has them all and allows it.
        if ARCHIVE not in parsed.inbound.headers and (own := start_of(digests, tokenizer)):
            tokens = conversation.size(lead, lead + len(own.digests))
            keys = _index_keys(parsed, own.digests)
            self._store_later(parsed, keys, tokens, partial(packing.pack, own, tokenizer))
        return plan

    def _fetch(self, keys: Sequence[str]) -> memoryview | None:
        before_blocking()
        for key, value in zip(keys, self._store.get_many(keys), strict=True):
            if value and (found := unsealed(value)):
                tokens, work = found
                self._stored.put(key, tokens)
                return work
        return None

    def _store_later(
        self, parsed: Parsed, keys: Sequence[str], tokens: int, write: Callable[[], bytes]
    ) -> None:
        """Under the first key. The others are those that it had when it was shorter."""
        if not keys:
            return
        stored = next(filter(None, map(self._stored.get, keys)), None)
        is_recent = stored and abs(tokens - stored) < max(_LEAST_GROWTH, tokens * _GROWTH)
        if is_recent or not self._places.acquire(False):
            return
        self._stored.put(keys[0], tokens)
        scope, asked_at = parsed.scope, parsed.trace.asked_at

        def store() -> None:
            try:
                self._replace(keys, sealed(tokens, write()), scope, asked_at)
            except Exception as error:
                _log.warning("work was not shared", error=type(error).__name__)
            finally:
                self._places.release()

        self._thread.submit(store)

    def _replace(self, keys: Sequence[str], value: bytes, scope: Scope, asked_at: float) -> None:
        if self._was_erased(scope, asked_at):
            return
        self._store.put(keys[0], value, _LIFETIME)
        # An erasure may have begun, and passed this store, in the meantime.
        if self._was_erased(scope, asked_at):
            self._store.delete(keys[0])
        for older in keys[1:]:
            if self._stored.get(older):
                self._stored.discard(older)
                self._store.delete(older)

    def _was_erased(self, scope: Scope, asked_at: float) -> bool:
        if not scope.user:
            return False
        with self._database.reading() as connection:
            return erased_since(connection, scope.tenant, scope.user, asked_at)


def _is_worth_sharing(parsed: Parsed, stop: int) -> bool:
    """Whether the messages up to `stop` are long, and may come again."""
    conversation = parsed.conversation
    is_long = conversation.size(conversation.lead, stop) >= _FEWEST_TOKENS
    return is_long and parsed.origin == "request" and not parsed.dry_run


def _counts_keys(scope: Scope, dialect: Dialect, request: Request, model: Model) -> list[str]:
    marks = islice(landmarks(request.digests), _LANDMARKS_TRIED)
    return [scope.key("counts", dialect.name, model.counting, mark) for mark in marks]


def _index_keys(parsed: Parsed, digests: Sequence[bytes]) -> list[str]:
    marks = islice(landmarks(digests), _LANDMARKS_TRIED)
    return [parsed.scope.key("index", parsed.model.tokenizer.name, mark) for mark in marks]
