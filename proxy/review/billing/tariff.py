"""What a provider charges for the tokens that it counts."""

from proxy.core.answer import Usage
from proxy.core.model import Prices

# For a model with no price, billed tokens still show what the server's own cache saves.
_UNPRICED = Prices(input=1, output=0, cache_read=0.1, cache_write=1)


class Tariff:
    """One model's prices. Billed tokens are input tokens weighted by their share of full price."""

    __slots__ = ("_prices", "priced")

    def __init__(self, prices: Prices | None) -> None:
        self.priced = prices is not None
        self._prices = prices

    def charge(self, usage: Usage) -> tuple[float, float]:
        """The billed tokens, and the cost in US dollars with the output."""
        prices = self._prices and self._prices.for_input(usage.input)
        weights = prices if prices and prices.input else _UNPRICED
        read, written, long = usage.cache_read or 0, usage.cache_write, usage.cache_long_write or 0
        in_cache = (
            read * weights.cache_read
            + (written - long) * weights.cache_write
            + long * (weights.cache_long_write or weights.cache_write)
        )
        billed = max(usage.input - read - written, 0) + in_cache / weights.input
        if prices is None:
            return billed, 0.0
        return billed, billed * prices.input + usage.output * prices.output
