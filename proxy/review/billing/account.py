"""One tenant's use of one model: what each request was billed, and what it would have been."""

import math
from collections import defaultdict

import msgspec
from msgspec.structs import replace

from proxy.archive.prefixes import Footprint
from proxy.archive.reader import Figures
from proxy.core.answer import Usage
from proxy.core.model import ECHO, Model
from proxy.review.billing.provider_cache import (
    LONGEST_LIFETIME,
    CacheRules,
    Conditions,
    Match,
    ProviderCache,
    Visit,
    usage_of,
)
from proxy.review.billing.tariff import Tariff
from proxy.review.billing.token_rate import Scale, TokenRate

# How far the proxy's count of a prefix may stray from the provider's.
_SLACK = 1.25
_MISSES_THAT_MEAN_OFF = 3
_UNPRICED = Tariff(None)


class Bill(msgspec.Struct, gc=False):
    """The use that one record made of its model."""

    tariff: Tariff
    conditions: Conditions
    usage: Usage | None
    """None if nothing was sent."""
    is_reported: bool
    """The usage is the provider's own, and no estimate."""
    untouched: Usage | None
    """An estimate, had this request and all before it gone as they came. None for a side call."""


class Account:
    """Plays two caches side by side: one meets the prompts sent, and one the requests received.

    Where the provider's reports differ from the first, they correct the second.
    """

    def __init__(self, model: Model) -> None:
        self._tariff = Tariff(model.prices)
        self._is_echo = model.name == ECHO
        self._rules = CacheRules.of(model)
        self._surely_cached = _SLACK * max(self._rules.minimum, CacheRules().minimum)
        self._rates = defaultdict[int, TokenRate](TokenRate)
        self._misses = 0
        self._sent, self._untouched = ProviderCache(), ProviderCache()

    def enter(self, figures: Figures, footprint: Footprint) -> Bill:
        tariff, report = self._tariff if footprint.is_priced else _UNPRICED, self._report(figures)
        rate = self._rates[footprint.counting]
        scale = rate.take(figures.sent, report.input) if report and figures.sent else rate.scale
        # Of a server that is in no price list, only its own reports tell that it has a cache.
        if report and report.cache_read is None and not tariff.priced and self._rules.is_on:
            self._rules = replace(self._rules, is_on=False)
        now = Conditions(self._rules, figures.created, scale)
        is_long = scale.of_prefix(max(figures.received, figures.sent)) >= self._rules.minimum
        if is_long or (report and (report.cache_read or report.cache_write)):
            usage, untouched = self._played(figures, footprint, report, now)
        else:
            usage, untouched = _uncached(figures, report, scale)
        return Bill(tariff, now, usage, report is not None, untouched)

    def _played(
        self, figures: Figures, footprint: Footprint, report: Usage | None, now: Conditions
    ) -> tuple[Usage | None, Usage]:
        """The usage of a request as it was sent, and as it came."""
        counting, output = footprint.counting, figures.output or 0
        usage, expected, least_read = None, None, 0
        if figures.sent:
            sent = Visit(footprint.sent or footprint.received, figures.sent, output, counting)
            expected = self._sent.find(sent, now)
            if report:
                expected, least_read = self._learn(report, sent, expected, now)
            self._sent.keep(sent, expected, now)
            usage = report or usage_of(sent, expected, now)
            if report and report.cache_write and report.cache_long_write is None:
                usage = _with_long_writes(report, usage_of(sent, expected, now, least_read))

        received = Visit(footprint.received, figures.received, output, counting)
        match = self._untouched.find(received, now)
        self._untouched.keep(received, match, now)
        if usage and footprint.sent is None and _size(match) == _size(expected):
            return usage, usage
        return usage, usage_of(received, match, now, least_read)

    def side_call(self, figures: Figures, footprint: Footprint) -> Bill:
        """A call that the proxy made. Its prompt is its own, so it shares no cache."""
        tariff, report = self._tariff if footprint.is_priced else _UNPRICED, self._report(figures)
        usage = report or Usage(figures.sent, figures.output or 0)
        return Bill(tariff, Conditions(self._rules, figures.created), usage, bool(report), None)

    def _report(self, figures: Figures) -> Usage | None:
        # The echo model has no cache to report on, and stands in for a provider that has one.
        # A server that does not count reports 0.
        if not figures.input or self._is_echo:
            return None
        written = figures.written or 0
        long = figures.long_written and min(figures.long_written, written)
        return Usage(figures.input, figures.output or 0, figures.read, written, long)

    def _learn(
        self, report: Usage, sent: Visit, match: Match | None, now: Conditions
    ) -> tuple[Match | None, int]:
        """Correct the rules, and `now`. Gives the true match, and any read that was unforeseen."""
        read = report.cache_read or 0
        expected = now.scale.of_prefix(match.tokens) if match else 0
        if read or report.cache_write:
            self._misses = 0
            self._rules = _allowing(self._rules, report, match, expected)
        if expected > self._surely_cached and read < expected / 2:
            now.most_read = read
            self._misses += not (read or report.cache_write)
            if self._misses == _MISSES_THAT_MEAN_OFF:
                self._rules = replace(self._rules, is_on=False)
        now.rules, now.read = self._rules, read
        if read <= expected * _SLACK:
            return match, 0
        # The prefix outlived the rules, or it ends inside a message.
        older = self._sent.find(sent, replace(now, kept_for=LONGEST_LIFETIME))
        if older and now.scale.of_prefix(older.tokens) <= read * _SLACK:
            now.kept_for, match = older.age, older
        return match, read


def _uncached(figures: Figures, report: Usage | None, scale: Scale) -> tuple[Usage | None, Usage]:
    """The usage of a request that is too short to be cached, as it was sent and as it came."""
    output = figures.output or 0
    usage = (report or Usage(scale.of_prompt(figures.sent), output)) if figures.sent else None
    if usage and figures.sent == figures.received:
        return usage, usage
    return usage, Usage(scale.of_prompt(figures.received), output)


def _allowing(rules: CacheRules, report: Usage, match: Match | None, expected: int) -> CacheRules:
    """The rules, made to allow for a use of the cache that the provider reported."""
    read, keeps_answers = report.cache_read or 0, rules.keeps_answers
    if read and match and match.is_whole and not rules.at_breakpoints:
        keeps_answers = read > expected + match.source.output / 2
    return replace(
        rules,
        is_on=True,
        # A read under the minimum shows only that the true one lies somewhere below it.
        minimum=read // 2 if 0 < read < rules.minimum else rules.minimum,
        step=math.gcd(rules.step, read),
        keeps_answers=keeps_answers,
        charges_writes=rules.charges_writes or report.cache_write > 0,
    )


def _with_long_writes(report: Usage, estimate: Usage) -> Usage:
    """A report that does not say how long its writes last, completed from the prompt's markers."""
    if not estimate.cache_long_write:
        return report
    share = estimate.cache_long_write / estimate.cache_write
    return replace(report, cache_long_write=round(report.cache_write * share))


def _size(match: Match | None) -> int:
    return match.tokens if match else 0
