"""Whether shrinking a conversation lowers its bill, at a model's prices.

All costs here are in tokens at the full input price. Both tests only get easier to pass as a
conversation grows, so one that has been shrunk stays so.
"""

from proxy.core.conversation import Conversation
from proxy.engine.limits import Limits
from proxy.engine.scene import Scene

# Shares of the cap: what a shrunk prompt keeps in the cache, and what it writes anew on average,
# in recall and at its cuts.
_CACHED, _WRITTEN = 0.5, 0.08
_FIRST_CUT = 0.75
"""The most that the first shrunk prompt is likely to take, none of it cached."""
_GREATEST_RISK = 0.04
"""If the conversation ends at its first cut, it may have cost this share more than untouched."""


def why_it_does_not_pay(conversation: Conversation, scene: Scene, smaller: Limits) -> str:
    """The reason to leave this conversation as it is, or nothing if shrinking it pays."""
    prices = scene.model.prices
    if prices is None or not prices.input:
        return "it fits, and no price is known for this model"
    read, write = prices.cache_read / prices.input, max(prices.cache_write / prices.input, 1)
    if scene.caching == "none":
        read = write = 1
    # A text that was just given costs the same either way.
    cap = smaller.target - smaller.for_given
    untouched = read * (conversation.tokens - smaller.for_given)
    if untouched <= (read * _CACHED + write * _WRITTEN) * cap:
        return "reading it from the provider's cache costs less than a shorter prompt would"

    offsets, voices = conversation.offsets, conversation.voices
    earlier = [conversation.extra + offsets[at] for at, voice in enumerate(voices) if voice == "a"]
    billed = write * conversation.tokens + read * sum(earlier)
    if write * _FIRST_CUT * cap - untouched > billed * _GREATEST_RISK:
        return "a first cut would cost more than the bill so far can justify"
    return ""
