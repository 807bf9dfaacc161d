"""Footprints for records that were stored without one, guessed from their sizes."""

from collections import defaultdict, deque

from proxy.archive.prefixes import Footprint, Prefixes
from proxy.archive.reader import Figures
from proxy.review.billing.provider_cache import CacheRules

_MOST_OPEN = 50


class GuessedFootprints:
    """Takes a request to continue the next smaller one of its scope that nothing has continued."""

    def __init__(self, rules: CacheRules) -> None:
        self._lifetime = rules.lifetime
        self._open: defaultdict[tuple[str, str, int], deque[Figures]] = defaultdict(
            lambda: deque(maxlen=_MOST_OPEN)
        )

    def of(self, now: Figures) -> Footprint:
        before = self._continued_by(now)
        is_marked = now.input is None or bool(now.read or now.written)
        repeated = before.received if before else 0
        received = self._prefixes(now, now.received, before, repeated, is_marked)
        if now.sent == now.received:
            return Footprint(0, True, received)
        if before and before.left_out != now.left_out:
            before = None
        repeated = before.sent - before.moving if before else 0
        sent = self._prefixes(now, now.sent - now.moving, before, repeated, is_marked)
        return Footprint(0, True, received, sent)

    def _continued_by(self, now: Figures) -> Figures | None:
        others = self._open[now.user, now.session, now.thread]
        since = now.created - self._lifetime
        smaller = [
            each for each in others if each.received <= now.received and each.created > since
        ]
        before = max(smaller, key=lambda each: each.received, default=None)
        if before:
            others.remove(before)
        others.append(now)
        return before

    def _prefixes(
        self, now: Figures, size: int, before: Figures | None, repeated: int, is_marked: bool
    ) -> Prefixes:
        # No checksum is negative, so these keys are the guesses' own.
        keys, sizes = [-now.seq], [size]
        if before and repeated:
            keys, sizes = [-before.seq, *keys], [repeated, size]
        return Prefixes(keys, sizes, [(len(keys) - 1, self._lifetime)] if is_marked else [])
