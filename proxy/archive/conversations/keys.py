"""The rules by which one request continues another, as docs/conversations.md lists them.

Each request leaves keys, and a later one seeks them, the surest first. A key is a digest of the
scope and of something that the two would share. Most keys serve once, so that customers who open
alike each continue a request of their own.
"""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from proxy.archive.conversations.signatures import Signature
from proxy.core.scope import Scope

_ANSWER = re.compile("[aA]+")
_ENDING = 3
_DISTINCTIVE = 4
"""Strangers may share a history of fewer messages than this."""
_FURTHEST_BACK = 8


class Key(NamedTuple):
    digest: int
    is_lasting: bool = False
    """It still serves after its request has been continued."""


class Keys:
    """Those of one request."""

    def __init__(self, scope: Scope, signature: Signature) -> None:
        self._scope, self._signature = scope, signature
        self._length = len(signature.roles)
        self._salted = blake2b(msgspec.msgpack.encode(scope), digest_size=8)

    def sought(self) -> list[int]:
        signature, whole = self._signature, self._length
        keys = [self._key(b"named", signature.follows)] if signature.follows else []
        keys += [self._history(b"unanswered", whole)] if whole else []
        answers = [run.span() for run in _ANSWER.finditer(signature.roles) if run.start()]
        for start, stop in answers[-1:]:
            by_answer = self._by_answer(start, signature, start, stop)
            keys += [next(by_answer), *self._by_history(start), *by_answer]
        if whole >= _DISTINCTIVE:  # the same request again, for another answer
            keys.append(self._history(b"history", whole))
        # An edit goes back to a request that was continued already, and some turns may be missing.
        for start, _ in answers[: -_FURTHEST_BACK - 1 : -1]:
            keys += self._by_branch(start)
        return keys + self._by_session()

    def left(self) -> list[Key]:
        """Those that are known as soon as it has come."""
        named = [self._key(b"named", self._signature.follows)] if self._signature.follows else []
        once = [*named, *self._by_history(self._length), *self._by_session()]
        return [*map(Key, once), *(Key(key, True) for key in self._by_branch(self._length))]

    def left_by_answer(self, answer: Signature, name: bytes, *, is_whole: bool) -> list[Key]:
        """Those that are known once it has ended. `name` is the provider's name for the answer."""
        keys = [Key(self._key(b"named", name), True)] if name else []
        if self._length and answer.roles:
            keys += map(Key, self._by_answer(self._length, answer, 0, len(answer.roles)))
        if self._length and not is_whole:
            keys.append(Key(self._history(b"unanswered", self._length)))
        return keys

    def _by_answer(self, length: int, holder: Signature, start: int, stop: int) -> Iterator[int]:
        """For `length` messages and the answer to them, which is a stretch of `holder`."""
        said = holder.said(start, stop)
        yield self._history(b"answered " + said, length)
        # These hold when a client takes back what it had added to its question.
        if "A" in holder.roles[start:stop]:
            yield self._key(b"answer", said)
        elif length >= _ENDING:
            yield self._history(b"short answer " + said, length - 1)

    def _by_history(self, length: int) -> list[int]:
        """These hold when a client alters the answer, and the second if it trims its history."""
        keys = [self._history(b"history", length)] if length else []
        if length >= _ENDING:
            keys.append(self._key(b"ending", self._signature.marks_of(length - _ENDING, length)))
        return keys

    def _by_branch(self, length: int) -> list[int]:
        is_theirs = length >= _DISTINCTIVE or (length and (self._scope.user or self._scope.session))
        return [self._history(b"branch", length)] if is_theirs else []

    def _by_session(self) -> list[int]:
        return [self._key(b"session", b"")] if self._scope.session else []

    def _history(self, rule: bytes, length: int) -> int:
        return self._key(rule, self._signature.marks_of(0, length))

    def _key(self, rule: bytes, shared: bytes) -> int:
        digest = self._salted.copy()
        digest.update(rule + b":" + shared)
        return int.from_bytes(digest.digest(), signed=True)
