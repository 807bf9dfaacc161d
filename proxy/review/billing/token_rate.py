"""How a provider's counts relate to the proxy's, so that a miscount is not taken for a saving."""

import msgspec

# Outside these, a count is of something that the proxy did not see.
_PLAUSIBLE = (0.4, 3.0)
# The most that a provider's template, and its instructions for tools, are taken to add.
_MOST_FRAMING = 700
# From this size on, framing hardly shows in a prompt's own rate.
_LONG = 10_000
_LEAST_EVIDENCE = 100
_FADING = 0.95


class Scale(msgspec.Struct, frozen=True, gc=False):
    """Turns the proxy's counts for one request into the provider's."""

    rate: float = 1.0
    framing: float = 0
    """Tokens that stand before the prompt, and are cached with it."""
    unseen: float = 0
    """Tokens that follow it, such as a hosted tool's results."""

    def of_prefix(self, tokens: int) -> int:
        return round(tokens * self.rate + self.framing)

    def of_prompt(self, tokens: int) -> int:
        return round(tokens * self.rate + self.framing + self.unseen)


class TokenRate:
    """Learns the rate from the differences between prompts, in which their framing cancels out."""

    def __init__(self) -> None:
        self.scale = Scale()
        """The latest, which stands in where a provider reports nothing."""
        self._last: tuple[int, int] | None = None
        self._ours = self._theirs = 0.0

    def take(self, counted: int, reported: int) -> Scale:
        """The scale of a prompt for which the provider reported a count."""
        least, most = _PLAUSIBLE
        if reported < least * counted:
            return self.scale
        rate = self.scale.rate
        if reported <= most * counted + _MOST_FRAMING:
            rate = self._learn(counted, reported)
        rest = reported - counted * rate
        framing = min(rest, _MOST_FRAMING)
        self.scale = Scale(rate, framing)
        return self.scale if framing == rest else Scale(rate, framing, rest - framing)

    def _learn(self, counted: int, reported: int) -> float:
        last, self._last = self._last, (counted, reported)
        if last and (ours := counted - last[0]):
            theirs = reported - last[1]
            if _PLAUSIBLE[0] <= theirs / ours <= _PLAUSIBLE[1]:
                self._ours = self._ours * _FADING + abs(ours)
                self._theirs = self._theirs * _FADING + abs(theirs)
        own = reported / counted
        if counted >= _LONG:
            return own
        if self._ours >= _LEAST_EVIDENCE:
            return min(self._theirs / self._ours, own)
        return own if counted > _MOST_FRAMING else min(own, 1)
