"""Bringing the proxy's counts into line with a provider's.

Every change of scale moves the cuts and so costs the provider's cache. Counts are therefore left
alone over a wide band, and are set in tenths with room to spare.
"""

import math
from dataclasses import dataclass

from proxy.core.model import Tokenizer
from proxy.text.tokens import Estimate

_HEADROOM = 1.06
_MOST_SCALE = 8.0
_MOST_PER_CHARACTER = 4.0
# With this many for each base token, dense script is what the counts disagree on.
_MOSTLY_DENSE = 0.3


@dataclass(frozen=True, slots=True)
class Sample:
    """A prompt that was sent, by the proxy's count."""

    tokenizer: Estimate
    tokens: int
    text_tokens: int
    """Without schemas, reasoning and media, which providers count in ways of their own."""
    dense_characters: int

    def unscaled(self, tokens: int) -> float:
        """One of the two counts above, as the base vocabulary would give it."""
        dense = self.dense_characters * self.tokenizer.per_dense_character
        return max(tokens - dense, 1) / self.tokenizer.scale

    def fitted(self, reported: float) -> tuple[float, float]:
        """A scale and a cost per dense character by which this prompt is just over `reported`."""
        scale, per_character = self.tokenizer.scale, self.tokenizer.per_dense_character
        base, dense, target = (
            self.unscaled(self.tokens),
            self.dense_characters,
            reported * _HEADROOM,
        )
        if dense >= _MOSTLY_DENSE * base:
            per_character = _tenths((target - scale * base) / dense, 0, _MOST_PER_CHARACTER)
            if 0 < per_character < _MOST_PER_CHARACTER:
                return scale, per_character
        return _tenths((target - per_character * dense) / base, 1, _MOST_SCALE), per_character


def _tenths(value: float, least: float, most: float) -> float:
    return min(max(math.ceil(value * 10) / 10, least), most)


def as_estimate(tokenizer: Tokenizer) -> Estimate:
    return tokenizer if isinstance(tokenizer, Estimate) else Estimate(1, 0, tokenizer)


def rescaled(tokenizer: Tokenizer, scale: float, per_dense_character: float) -> Estimate:
    return Estimate(scale, per_dense_character, as_estimate(tokenizer).base)
