"""How much of one prompt a provider could read from what another left in its cache."""

import math

import msgspec
from msgspec.structs import replace

from proxy.review.billing.bills import is_billed
from proxy.review.billing.every_prefix import visit_of
from proxy.review.billing.provider_cache import Conditions, ProviderCache, Visit, usage_of
from proxy.review.case import Case


class Reuse(msgspec.Struct):
    """All counts are in the provider's tokens."""

    expected: int
    """By the provider's rules, had it cached the first prompt alone."""
    obstacle: str
    """Why that is far less than the two prompts share, if it is."""
    reported: int | None
    """What the provider says that it read, from whichever prompt."""


def reuse(first: Case, second: Case, now: Conditions) -> Reuse:
    """`now` is what held for the second."""
    reported = second.record.cache_read_tokens
    if obstacle := _apart(first, second, now):
        return Reuse(0, obstacle, reported)
    one, two = _visit(first), _visit(second)
    now = replace(now, read=0, most_read=math.inf)
    then = replace(now, time=first.record.created)

    def read(then: Conditions, now: Conditions) -> int:
        cache = ProviderCache()
        cache.keep(one, None, then)
        return usage_of(two, cache.find(two, now), now).cache_read or 0

    # Each rule is lifted in turn, to find the one that stands in the way.
    expected, rules = read(then, now), now.rules
    fresh = read(then, then)
    anywhere = replace(then, rules=replace(rules, at_breakpoints=False, step=1))
    any_size = replace(then, rules=replace(anywhere.rules, minimum=0))
    if fresh > expected:
        age = _duration(now.time - then.time)
        obstacle = f"the first prompt was sent {age} earlier, and its prefix has expired"
    elif rules.at_breakpoints and read(anywhere, anywhere) > 2 * expected:
        obstacle = "this model caches only up to a breakpoint, and no shared one comes late enough"
    elif not expected and read(any_size, any_size) > two.tokens // 10:
        obstacle = f"the provider caches no prefix under {rules.minimum:,} tokens"
    return Reuse(expected, obstacle, reported)


def _apart(first: Case, second: Case, now: Conditions) -> str:
    """Why no prefix could have been read, whatever the prompts hold."""
    one, two = first.record, second.record
    if one.created > two.created:
        return "the first prompt was sent after the second"
    if (one.tenant, one.upstream, one.model) != (two.tenant, two.upstream, two.model):
        return "the prompts went to different models, upstreams or accounts"
    if not is_billed(one.state, one.tokens_sent):
        return "the first request failed, and so left nothing in the cache"
    return "" if now.rules.is_on else "this upstream has reported no use of a cache"


def _visit(case: Case) -> Visit:
    assert case.sent and case.model
    return visit_of(case.sent_request, case.sent, case.model, case.record.output_tokens or 0)


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{minutes} minutes" if minutes < 120 else f"{round(minutes / 60):,} hours"
