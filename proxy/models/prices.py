"""The prices in a row of LiteLLM's table."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from proxy.core.model import Prices

_INPUT = "input_cost_per_token"
_WRITE = "cache_creation_input_token_cost"
_TIER = re.compile(rf"{_INPUT}(_above_(\d+)k_tokens)")


def prices_in(row: Mapping[str, Any]) -> Prices | None:
    """A row gives its tiers as a list of ranges, or as fields whose names end in a threshold."""
    tiers = {
        int(tier["range"][0]): _prices(tier)
        for tier in row.get("tiered_pricing") or ()
        if "range" in tier and _INPUT in tier
    }
    base = tiers.pop(0, None) or (_prices(row) if row.get(_INPUT) is not None else None)
    if base is None:
        return None
    for name in filter(None, map(_TIER.fullmatch, row)):
        tiers[int(name[2]) * 1000] = _tier(row, name[1], base)
    return replace(base, tiers=tuple(sorted(tiers.items(), reverse=True)))


def _prices(row: Mapping[str, Any]) -> Prices:
    price = row[_INPUT]
    return Prices(
        input=price,
        output=row.get("output_cost_per_token") or 0,
        cache_read=row.get("cache_read_input_token_cost") or price,
        cache_write=row.get(_WRITE) or price,
        cache_long_write=row.get(f"{_WRITE}_above_1hr") or row.get(f"{_WRITE}_above_12hr"),
    )


def _tier(row: Mapping[str, Any], ending: str, base: Prices) -> Prices:
    """A cache price that the tier does not give keeps its share of the input price."""
    given = {name.removesuffix(ending): row[name] for name in row if name.endswith(ending)}
    factor = given[_INPUT] / base.input if base.input else 1
    implied = {
        "output_cost_per_token": base.output,
        "cache_read_input_token_cost": base.cache_read * factor,
        _WRITE: base.cache_write * factor,
    }
    prices = _prices(implied | given)
    if base.cache_long_write and not prices.cache_long_write:
        return replace(prices, cache_long_write=base.cache_long_write * factor)
    return prices
