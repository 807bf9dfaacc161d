"""What a prompt costs, given that providers charge less for a prefix they have cached."""

from collections.abc import Sequence
from itertools import accumulate, repeat

from proxy.core.conversation import Conversation
from proxy.core.model import Model, Prices
from proxy.core.plan import Plan

SHORTEST_CACHED = 1024
_STEP = 128
# For a model with no price, billed tokens still show what the server's own cache saves.
_USUAL_READ_RATE = 0.1
_MOST_REMEMBERED = 2_000_000


class Tariff:
    """One model's rules. Billed tokens are input tokens weighted by their share of full price."""

    __slots__ = ("at_breakpoints", "lifetime", "priced", "prices", "read_rate", "write_rate")

    def __init__(self, model: Model) -> None:
        self.priced = model.prices is not None
        self.prices = prices = model.prices or Prices(0, 0, 0, 0)
        self.read_rate = prices.cache_read / prices.input if prices.input else _USUAL_READ_RATE
        self.write_rate = prices.cache_write / prices.input if prices.input else 1.0
        self.at_breakpoints = model.breakpoint is not None or self.write_rate > 1
        """The provider caches a prefix only where it is marked, and charges for writing it."""
        self.lifetime = 300 if model.breakpoint == "cache_control" else 1800
        """Seconds for which an unused prefix stays cached."""

    def billed(self, tokens: float, read: float, written: float) -> float:
        return tokens + read * (self.read_rate - 1) + written * (self.write_rate - 1)

    def estimate(self, tokens: float, repeated: float, unmarked: float = 0) -> float:
        """The billed tokens of a prompt whose first `repeated` tokens the provider has kept.

        Its last `unmarked` tokens come after every breakpoint, and so are not written.
        """
        if tokens < SHORTEST_CACHED:
            return tokens
        read = 0 if repeated < SHORTEST_CACHED else min(repeated, tokens)
        if self.at_breakpoints:
            marked = tokens - unmarked
            return self.billed(tokens, read, max(marked - read, 0) * (marked >= SHORTEST_CACHED))
        return self.billed(tokens, read // _STEP * _STEP, 0)

    def cost(self, billed: float, output: float = 0) -> float:
        """In US dollars."""
        return billed * self.prices.input + output * self.prices.output


def identities(prompt: Conversation) -> list[int]:
    """Equal for messages that a model reads alike, however their JSON is spelled or marked."""
    return [hash((m.role, m.parts, m.calls, m.media, m.overhead)) for m in prompt.messages]


class ProviderCache:
    """Plays a provider's prompt cache over a series of prompts, to the nearest message."""

    def __init__(self) -> None:
        self._expiries: dict[int, float] = {}

    def bill(
        self, tariff: Tariff, account: object, time: float, prompt: Conversation, plan: Plan | None
    ) -> float:
        """The billed tokens of a prompt, which `plan` made."""
        prefixes = list(
            accumulate(identities(prompt), _link, initial=hash((account, prompt.extra)))
        )
        known = self._expiries.get
        hit = next((n for n in range(len(prompt), -1, -1) if known(prefixes[n], 0) > time), None)
        stored, marks = prefixes, _breakpoints(prompt, plan)
        if tariff.at_breakpoints:
            stored = [prefixes[n] for n in (hit or 0, *marks)]
        self._remember(stored, time, tariff.lifetime)
        repeated = 0 if hit is None else prompt.extra + prompt.offsets[hit]
        return tariff.estimate(prompt.tokens, repeated, prompt.size(max(marks), len(prompt)))

    def _remember(self, prefixes: Sequence[int], time: float, lifetime: float) -> None:
        if len(self._expiries) > _MOST_REMEMBERED:
            live = [entry for entry in self._expiries.items() if entry[1] > time]
            self._expiries = dict(live[-_MOST_REMEMBERED // 2 :])
        self._expiries.update(zip(prefixes, repeat(time + lifetime)))


def _breakpoints(prompt: Conversation, plan: Plan | None) -> list[int]:
    """Where a client that uses caching marks its prompt, or where a rewrite does."""
    if not plan or not plan.changes_anything:
        return [prompt.lead, len(prompt)]
    is_repeated = not plan.added("question") or "t" in prompt.roles[prompt.question :]
    return [prompt.lead, prompt.question, *([len(prompt)] if is_repeated else [])]


def _link(prefix: int, message: int) -> int:
    return hash((prefix, message))
