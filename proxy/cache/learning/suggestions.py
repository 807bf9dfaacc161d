"""Suggests a stored answer for a new wording, and learns from each answer that the model gives."""

import itertools
import math
import secrets
import time
from typing import NamedTuple

from proxy.cache.entries import CachedAnswer, Entries, entry_key
from proxy.cache.learning.agreement import NEAREST
from proxy.cache.learning.checks import Check, Checks
from proxy.cache.learning.examples import Examples, Neighbour
from proxy.cache.learning.gist import Gist, gist_of
from proxy.cache.learning.groups import Group, comparer_for, group_of, is_generic, may_have_group
from proxy.cache.learning.wording import wording_of
from proxy.cache.matching.question import read
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery, Hit, Source
from proxy.core.protocols import KeyValueStore

_MOST_SHOWN = 8
_MOST_LABELS = 4


class Suggestion(NamedTuple):
    hit: Hit
    group: Group
    is_trusted: bool
    """The checks so far allow it to be served. If not, it is only compared with a fresh answer."""


class Comparison(NamedTuple):
    """A fresh answer beside those to the nearest questions."""

    gist: Gist
    was_made: bool = False
    """False if the answer says nothing to compare, or there was no call to compare it."""
    agreeing: tuple[Neighbour, ...] = ()
    doubtful: tuple[Neighbour, ...] = ()

    @property
    def labels(self) -> frozenset[str]:
        """Those of the agreeing answers. Keeping the lowest makes a large group settle on a few."""
        labels = {label for each in self.agreeing for label in each.example.labels}
        return frozenset(sorted(labels)[:_MOST_LABELS])


class Learning:
    """Calls block, as the store's do."""

    def __init__(self, store: KeyValueStore, options: CacheOptions) -> None:
        self._options = options
        self._entries, self._examples, self._checks = Entries(store), Examples(store), Checks(store)
        self._trusted = itertools.count()

    def applies_to(self, query: CacheQuery) -> bool:
        is_on = self._options.match == "learned"
        return bool(is_on and query.context and not query.is_changing and read(query.question))

    def suggest(self, query: CacheQuery) -> Suggestion | None:
        if not self.applies_to(query):
            return None
        asked, now = wording_of(query.question), time.time()
        near = self._examples.nearest(query)
        near = [each for each in near if now - each.example.created < query.max_age]
        if not may_have_group(asked, near):
            return None
        group = group_of(asked, near, self._examples.unrelated(query))
        if not group or not (entry := self.entry_of(group.members[0])):
            return None
        others = (member.example for member in group.members[1:_MOST_SHOWN])
        sources = tuple(Source(each.id, each.user, each.question) for each in others)
        hit = Hit(entry, "learned", round(group.members[0].score, 3), sources)
        accepted = self._options.accepted_error_rate
        return Suggestion(hit, group, self._checks.allow(query, accepted, is_firm=group.is_firm))

    def is_check_due(self) -> bool:
        """True for `checked_share` of the calls, evenly spaced."""
        count, share = next(self._trusted), self._options.checked_share
        return math.floor((count + 1) * share) > math.floor(count * share)

    def entry_of(self, neighbour: Neighbour) -> CachedAnswer | None:
        return self._entries.get(entry_key(neighbour.key))

    def compare(self, query: CacheQuery, answer: str, checked: Suggestion | None) -> Comparison:
        """With no check to settle and no judge to ask, comparing is left to later lookups."""
        gist = gist_of(answer, wording_of(query.question).subjects)
        if not gist.teaches or not (checked or self._options.judge):
            return Comparison(gist)
        near, far = self._examples.nearest(query), self._examples.unrelated(query)
        if is_generic(gist, far, comparer := comparer_for(near, far)):
            return Comparison(gist)
        others = (checked.group.members if checked else near)[:NEAREST]
        verdicts = [(other, comparer.compare(gist, other.gist)) for other in others]
        if checked and verdicts[0][1] == "different":
            return Comparison(gist, was_made=True)
        return Comparison(
            gist,
            was_made=True,
            agreeing=tuple(other for other, verdict in verdicts if verdict == "same"),
            doubtful=tuple(other for other, verdict in verdicts if verdict == "unsure"),
        )

    def settle(self, query: CacheQuery, checked: Suggestion, comparison: Comparison) -> None:
        """Count a check, and dissolve a trusted group that fails it."""
        if not comparison.was_made:
            return
        check = Check(time.time(), not comparison.agreeing, checked.is_trusted)
        self._checks.add(query, check, is_firm=checked.group.is_firm)
        if check.failed and checked.is_trusted:
            self._examples.remove(checked.group.members)

    def remember(self, query: CacheQuery, record_id: str, comparison: Comparison) -> None:
        labels = comparison.labels or frozenset([secrets.token_hex(6)])
        self._examples.add(query, record_id, comparison.gist, labels, self._options.lifetime)
