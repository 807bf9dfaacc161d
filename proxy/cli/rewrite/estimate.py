"""What a rewrite is likely to cost."""

from collections.abc import Sequence
from typing import NamedTuple

from proxy.cli.reviewing import counted, dollars
from proxy.cli.rewrite.expectations import Expectation
from proxy.core.model import Model

_STATE_TOKENS = 250
"""Two summaries and an ending."""
_NOTES_PROMPT_TOKENS = 90
_NOTES_TOKENS = 120


class Forecast(NamedTuple):
    calls: int
    input: int
    output: int
    cost: float | None
    """At list prices, in US dollars."""

    def __str__(self) -> str:
        price = "at an unknown price" if self.cost is None else f"for about {dollars(self.cost)}"
        return (
            f"{counted(self.calls, 'call')}, {self.input:,} tokens in and {self.output:,} out, "
            f"{price}, before any retries or reasoning"
        )


def forecast(
    inputs: Sequence[str], overhead: int, expected: Expectation, model: Model, notes: Model | None
) -> Forecast:
    """`overhead` is what a first prompt adds to its input. `notes` is the model that takes them."""
    count, given = len(inputs), sum(map(model.tokenizer.count, inputs))
    written = round(given * (expected.shortest + expected.longest) / 2.5)
    bills = [(model, given + count * (overhead + _STATE_TOKENS), written)]
    if notes:
        bills.append((notes, given + written + count * _NOTES_PROMPT_TOKENS, count * _NOTES_TOKENS))
    costs = [
        input * each.prices.input + output * each.prices.output
        for each, input, output in bills
        if each.prices
    ]
    return Forecast(
        count * len(bills),
        sum(input for _, input, _ in bills),
        sum(output for _, _, output in bills),
        sum(costs) if len(costs) == len(bills) else None,
    )
