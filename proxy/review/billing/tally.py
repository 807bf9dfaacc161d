"""The sum of some requests' bills."""

from collections.abc import Iterable

import msgspec

from proxy.archive.reader import Figures
from proxy.review.billing.account import Bill


class Tally(msgspec.Struct, gc=False):
    """Totals of tokens and US dollars."""

    requests: int = 0
    failed: int = 0
    """Refused or failed. These count towards no other figure."""
    cache_hits: int = 0
    """Answered by the `cache` mode, with nothing sent."""
    reported: int = 0
    """Billed by the provider's own usage. The rest of those sent are estimated."""
    unpriced: int = 0
    guessed: int = 0
    """Stored without the figures that the provider's cache is played from."""
    received_tokens: int = 0
    sent_tokens: int = 0
    provider_input_tokens: int = 0
    provider_cached_tokens: int = 0
    provider_output_tokens: int = 0
    billed_tokens: float = 0
    untouched_billed_tokens: float = 0
    saved_tokens: float = 0
    side_calls: int = 0
    side_cost: float = 0
    cost: float = 0
    """Includes `side_cost`, as `billed_tokens` includes side calls' input."""
    untouched_cost: float = 0
    saved: float = 0

    @property
    def is_priced(self) -> bool:
        return self.unpriced < self.requests - self.failed

    def add(self, figures: Figures, bill: Bill | None) -> None:
        """Take in one of what `bills` gives."""
        if bill is None:
            if figures.origin == "request":
                self.requests += 1
                self.failed += 1
            return
        billed, cost = bill.tariff.charge(bill.usage) if bill.usage else (0, 0)
        self.billed_tokens += billed
        self.cost += cost
        if bill.untouched is None:
            self.side_calls += 1
            self.side_cost += cost
            return
        if bill.untouched is not bill.usage:
            billed, cost = bill.tariff.charge(bill.untouched)
        self.untouched_billed_tokens += billed
        self.untouched_cost += cost
        self.requests += 1
        self.received_tokens += figures.received
        self.sent_tokens += figures.sent
        self.cache_hits += not figures.sent
        self.unpriced += not bill.tariff.priced
        self.guessed += figures.footprint is None
        if bill.usage and bill.is_reported:
            self.reported += 1
            self.provider_input_tokens += bill.usage.input
            self.provider_cached_tokens += bill.usage.cache_read or 0
            self.provider_output_tokens += bill.usage.output


def total_of(tallies: Iterable[Tally]) -> Tally:
    """Their sum, in whole tokens and with what was saved."""
    columns = zip(*map(msgspec.structs.astuple, tallies), strict=True)
    total = Tally(*map(sum, columns))
    total.billed_tokens = round(total.billed_tokens)
    total.untouched_billed_tokens = round(total.untouched_billed_tokens)
    total.saved_tokens = total.untouched_billed_tokens - total.billed_tokens
    total.saved = total.untouched_cost - total.cost
    return total
