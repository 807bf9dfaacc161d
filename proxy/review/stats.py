"""Tokens and money, against what the same traffic would have cost untouched.

This reads only records' figures, so it is quick and still works once their text has expired.
"""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from datetime import date
from typing import TypeVar

import msgspec

from proxy.archive.reader import ArchiveReader, Figures, Filter
from proxy.core.model import Model
from proxy.review.billing import SHORTEST_CACHED, Tariff

K = TypeVar("K", bound=Hashable)
_Cell = tuple[int, str, str]
"""A moment, a mode and a model."""

_UNBILLED = ("refused", "failed")
_STEPS = (60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400)
_MOST_POINTS = 100
# Every time zone's midnight falls on a quarter of an hour.
_COARSEST_CELL = 900


class Tally(msgspec.Struct, gc=False):
    requests: int = 0
    failed: int = 0
    """Refused or failed. These count towards no other figure."""
    cache_hits: int = 0
    """Answered by the `cache` mode, with nothing sent."""
    reported: int = 0
    """Billed by the provider's own usage. The rest of those sent are estimated."""
    unpriced: int = 0
    received_tokens: int = 0
    sent_tokens: int = 0
    provider_input_tokens: int = 0
    provider_cached_tokens: int = 0
    provider_output_tokens: int = 0
    billed_tokens: float = 0
    untouched_billed_tokens: float = 0
    side_calls: int = 0
    side_cost: float = 0
    cost: float = 0
    """Includes `side_cost`, as `billed_tokens` includes side calls' input."""
    untouched_cost: float = 0
    saved: float = 0


class Point(msgspec.Struct):
    time: int
    requests: int
    received_tokens: int
    sent_tokens: int
    billed_tokens: float


class Stats(msgspec.Struct):
    total: Tally
    by_mode: dict[str, Tally]
    by_model: dict[str, Tally]
    by_day: dict[str, Tally]
    step: int
    series: list[Point]
    """One point for each `step` seconds."""
    notes: list[str]
    """Which figures are the provider's, and which are estimates."""


def gather_stats(
    archive: ArchiveReader, wanted: Filter, model_named: Callable[[str], Model]
) -> Stats:
    """Replays are left out. A side call counts towards the request that it was made for."""
    end = min(wanted.until or time.time(), time.time())
    start = max(wanted.since or 0, archive.earliest(wanted) or end)
    step = next((s for s in _STEPS if (end - start) / s <= _MOST_POINTS), _STEPS[-1])
    ledger = _Ledger(model_named, min(step, _COARSEST_CELL))
    for figures in archive.figures(wanted):
        ledger.enter(figures)
    cells = ledger.cells
    total = _merge(cells, lambda cell: "").get("", Tally())
    day_of = functools.cache(lambda moment: date.fromtimestamp(moment).isoformat())
    return Stats(
        total,
        _merge(cells, lambda cell: cell[1]),
        _merge(cells, lambda cell: cell[2]),
        _merge(cells, lambda cell: day_of(cell[0])),
        step,
        _series(cells, step),
        _notes(total),
    )


class _Ledger:
    def __init__(self, model_named: Callable[[str], Model], resolution: int) -> None:
        self.cells: defaultdict[_Cell, Tally] = defaultdict(Tally)
        self._tariff = functools.cache(lambda name: Tariff(model_named(name)))
        self._resolution = resolution
        self._latest: dict[tuple[str, str, int], Figures] = {}
        self._seen_caching: set[str] = set()

    def enter(self, now: Figures) -> None:
        moment = int(now.created // self._resolution) * self._resolution
        tally, tariff = self.cells[moment, now.mode, now.model], self._tariff(now.model)
        if now.origin != "request":
            if now.state not in _UNBILLED:
                billed = _billed(now, None, tariff)
                tally.side_calls += 1
                tally.side_cost += _charge(tally, now, tariff, billed)
            return
        tally.requests += 1
        if now.state in _UNBILLED or not (now.sent or now.state in ("complete", "unsaved")):
            tally.failed += 1
            return
        thread = (now.tenant, now.model, now.thread)
        before = self._latest.get(thread)
        self._latest[thread] = now
        if before and now.created - before.created > tariff.lifetime:
            before = None
        billed = _billed(now, before, tariff)
        if now.read or now.written:
            self._seen_caching.add(now.model)
        # Of a server that is in no price list, only its own reports tell that it has a cache.
        if now.input is not None and not tariff.priced and now.model not in self._seen_caching:
            before = None
        untouched = billed if now.sent == now.received else _untouched(now, before, tariff)
        _charge(tally, now, tariff, billed)
        tally.untouched_billed_tokens += untouched
        tally.untouched_cost += tariff.cost(untouched, now.output or 0)
        tally.received_tokens += now.received
        tally.sent_tokens += now.sent
        tally.unpriced += not tariff.priced
        if not now.sent:
            tally.cache_hits += 1
        elif now.input is not None:
            tally.reported += 1
            tally.provider_input_tokens += now.input
            tally.provider_cached_tokens += now.read or 0
            tally.provider_output_tokens += now.output or 0


def _charge(tally: Tally, figures: Figures, tariff: Tariff, billed: float) -> float:
    cost = tariff.cost(billed, figures.output or 0)
    tally.billed_tokens += billed
    tally.cost += cost
    return cost


def _billed(now: Figures, before: Figures | None, tariff: Tariff) -> float:
    """`before` is the conversation's previous request, if the provider still has it cached."""
    if now.input is not None:
        return tariff.billed(now.input, now.read or 0, now.written or 0)
    # Between cuts, a mode takes the same number of tokens out of each turn.
    if (
        before
        and before.received - before.sent + before.moving == now.received - now.sent + now.moving
    ):
        return tariff.estimate(now.sent, before.sent - before.moving, now.moving)
    return tariff.estimate(now.sent, 0, now.moving)


def _untouched(now: Figures, before: Figures | None, tariff: Tariff) -> float:
    """What would have been billed for the request as it came."""
    if now.input is None or not now.sent:
        return tariff.estimate(now.received, before.received if before else 0)
    # In the provider's tokens, so that an error in the proxy's count is not taken for a saving.
    scale = now.input / now.sent
    caching_is_off = now.input >= SHORTEST_CACHED and not now.read and not now.written
    if tariff.at_breakpoints and caching_is_off:
        return now.received * scale
    repeated = max(before.received * scale if before else 0, now.read or 0)
    return tariff.estimate(now.received * scale, repeated)


def _merge(cells: Mapping[_Cell, Tally], key: Callable[[_Cell], K]) -> dict[K, Tally]:
    groups: defaultdict[K, list[tuple[float, ...]]] = defaultdict(list)
    for cell, tally in cells.items():
        groups[key(cell)].append(msgspec.structs.astuple(tally))
    merged = {}
    for name in sorted(groups, key=str):
        merged[name] = tally = Tally(*map(sum, zip(*groups[name], strict=True)))
        tally.saved = tally.untouched_cost - tally.cost
        tally.billed_tokens = round(tally.billed_tokens)
        tally.untouched_billed_tokens = round(tally.untouched_billed_tokens)
    return merged


def _series(cells: Mapping[_Cell, Tally], step: int) -> list[Point]:
    offset = time.localtime().tm_gmtoff
    tallies = _merge(cells, lambda cell: (cell[0] + offset) // step * step - offset)
    moments = range(min(tallies), max(tallies) + 1, step) if tallies else ()
    return [
        Point(moment, tally.requests, tally.received_tokens, tally.sent_tokens, tally.billed_tokens)
        for moment in moments
        for tally in [tallies.get(moment) or Tally()]
    ]


def _notes(total: Tally) -> list[str]:
    sent = total.requests - total.failed - total.cache_hits
    notes = [
        "Received and sent tokens are the proxy's counts; cached tokens are the provider's.",
        f"Billed tokens and cost use the provider's usage for {total.reported:,} of the {sent:,} "
        "requests sent, at list prices."
        + " The rest are estimates, of input only."
        * (total.reported < sent),
        "Untouched cost is an estimate, with the provider's caching. "
        "Savings are net of side calls, such as summaries, and of caching lost.",
    ]
    if total.unpriced:
        notes.append(
            f"{total.unpriced:,} requests went to models with no known price, and count as free."
        )
    return notes
