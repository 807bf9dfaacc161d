"""The one model of a provider's prompt cache, behind `stats`, `compare` and `diff`."""

import math
from itertools import repeat
from typing import Self

import msgspec

from proxy.archive.prefixes import Prefixes
from proxy.core.answer import Usage
from proxy.core.model import Model
from proxy.dialects.markers import USUAL_LIFETIMES
from proxy.review.billing.token_rate import Scale

LONGEST_LIFETIME = 12 * 3600
"""Nothing is taken to stay cached for more seconds than this."""

_MOST_KEPT = 400_000


class CacheRules(msgspec.Struct, frozen=True, gc=False):
    """How a provider caches one model's prompts."""

    is_on: bool = True
    at_breakpoints: bool = False
    """It keeps a prefix only where one is marked, and charges for writing it."""
    minimum: int = 1024
    step: int = 128
    """Without breakpoints, it reads a multiple of this many tokens."""
    lifetime: int = 1800
    """Seconds for which it keeps an unused prefix, unless a marker asks for longer."""
    keeps_answers: bool = False
    """An answer stays cached after its prompt, as on a local server."""
    charges_writes: bool = False
    """It bills what it adds to its cache as a write, although nothing is marked."""

    @classmethod
    def of(cls, model: Model) -> Self:
        """The published rules. `Account` corrects them by the provider's reports."""
        usual = cls()
        return cls(
            at_breakpoints=model.breakpoint is not None,
            minimum=model.cache_minimum or usual.minimum,
            lifetime=USUAL_LIFETIMES.get(model.breakpoint or "", usual.lifetime),
        )


class Conditions(msgspec.Struct, gc=False):
    """What held for one request, whichever prompt had been sent for it."""

    rules: CacheRules
    time: float
    scale: Scale = Scale()
    kept_for: float = 0.0
    """Seconds for which the provider showed that it had kept a prefix."""
    read: int = 0
    """What the provider reported that it read, of the prompt that was sent."""
    most_read: float = math.inf
    """Set when the provider showed that it had lost what it should have had."""


class Visit(msgspec.Struct, gc=False):
    """A prompt as the cache meets it."""

    prefixes: Prefixes
    tokens: int
    output: int
    counting: int | None = None
    """That of a `Footprint`, whose keys need their sizes to match too. None if keys are exact."""


class Match(msgspec.Struct, gc=False):
    """The longest prefix of a prompt that an earlier one left in the cache."""

    index: int
    """Among the prompt's prefixes."""
    tokens: int
    age: float
    lifetime: int
    source: Visit
    is_whole: bool
    """It is all of the earlier prompt."""


class ProviderCache:
    """Plays one account's cache over a series of prompts, oldest first."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[float, int, Visit]] = {}
        """By a prefix's key: when it was last used, its lifetime, and the prompt that used it."""

    def find(self, visit: Visit, now: Conditions) -> Match | None:
        keys, sizes = visit.prefixes.keys, visit.prefixes.sizes
        for index in reversed(range(_readable(visit.prefixes, now.rules))):
            if not (kept := self._kept.get(keys[index])):
                continue
            used, lifetime, source = kept
            if now.time - used > max(lifetime, now.kept_for):
                continue
            theirs = source.prefixes
            place = theirs.keys.index(keys[index])
            is_comparable = visit.counting is not None and visit.counting == source.counting
            if not is_comparable or theirs.sizes[place] == sizes[index]:
                is_whole = place == len(theirs.keys) - 1
                return Match(index, sizes[index], now.time - used, lifetime, source, is_whole)
        return None

    def keep(self, visit: Visit, match: Match | None, now: Conditions) -> None:
        if len(self._kept) > _MOST_KEPT:
            by_age = sorted(self._kept.items(), key=lambda entry: entry[1][0])
            self._kept = dict(by_age[_MOST_KEPT // 2 :])
        prefixes, rules = visit.prefixes, now.rules
        if not rules.at_breakpoints:
            self._kept.update(zip(prefixes.keys, repeat((now.time, rules.lifetime, visit))))
            return
        renewed = [(match.index, match.lifetime)] if match else []
        for index, lifetime in (*prefixes.breakpoints, *renewed):
            if now.scale.of_prefix(prefixes.sizes[index]) >= rules.minimum:
                self._kept[prefixes.keys[index]] = now.time, lifetime, visit

    def play(self, visit: Visit, now: Conditions) -> Usage:
        """The usage that the provider would report for a prompt, which the cache then keeps."""
        match = self.find(visit, now)
        self.keep(visit, match, now)
        return usage_of(visit, match, now)


def usage_of(visit: Visit, match: Match | None, now: Conditions, least_read: int = 0) -> Usage:
    """In the provider's tokens. `least_read` is a read that the provider is known to have made."""
    rules, scale, prefixes = now.rules, now.scale, visit.prefixes
    tokens = scale.of_prompt(visit.tokens)
    if not rules.is_on:
        return Usage(tokens, visit.output, 0)
    shared = scale.of_prefix(match.tokens) if match else 0
    if match and match.is_whole and rules.keeps_answers:
        shared += match.source.output
    # A count that just falls short of the provider's would lose a whole step.
    if 0 < now.read - shared < rules.step / 2:
        shared = now.read
    read = round(min(max(shared, least_read), now.most_read, tokens))
    if read < rules.minimum:
        read = 0
    if not rules.at_breakpoints:
        read -= read % rules.step
        is_written = rules.charges_writes and tokens >= rules.minimum
        return Usage(tokens, visit.output, read, tokens - read if is_written else 0)

    ends = [(scale.of_prefix(prefixes.sizes[at]), life) for at, life in prefixes.breakpoints]
    marked = max([end for end, _ in ends if end >= rules.minimum], default=0)
    for_long = max([end for end, life in ends if marked and life > rules.lifetime], default=0)
    read = min(read, marked)
    return Usage(tokens, visit.output, read, marked - read, max(for_long - read, 0))


def _readable(prefixes: Prefixes, rules: CacheRules) -> int:
    """How many of the prefixes the provider looks for. It looks back from the last breakpoint."""
    if not rules.at_breakpoints:
        return len(prefixes.keys)
    return prefixes.breakpoints[-1][0] + 1 if prefixes.breakpoints else 0
