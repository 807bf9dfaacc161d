"""Tokens and money, against what the same traffic would have cost untouched.

This reads only records' figures, so it is quick and still works once their text has expired.
"""

import functools
import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Set
from datetime import datetime, timedelta, tzinfo

import msgspec

from proxy.archive.filter import Filter
from proxy.archive.reader import ArchiveReader
from proxy.review.billing.bills import ModelNamed, bills
from proxy.review.billing.tally import Tally, total_of

_Cell = tuple[int, str, str]
"""A moment, a mode and a model."""

_STEPS = (60, 300, 900, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400)
_MOST_POINTS = 100
_MOST_SESSIONS = 100
# Every time zone's midnight falls on a quarter of an hour.
_COARSEST_CELL = 900


class Point(msgspec.Struct):
    time: int
    requests: int
    received_tokens: int
    sent_tokens: int
    billed_tokens: float


class Stats(msgspec.Struct, kw_only=True):
    total: Tally
    by_mode: dict[str, Tally]
    by_model: dict[str, Tally]
    by_day: dict[str, Tally]
    time_zone: str
    """That of the days."""
    by_session: dict[str, Tally]
    """The sessions that cost most, dearest first."""
    sessions: int
    """How many there are in all."""
    step: int
    series: list[Point]
    """One point for each `step` seconds."""
    notes: list[str]
    """Which figures are the provider's, and which are estimates."""


def gather_stats(
    archive: ArchiveReader,
    wanted: Filter,
    model_named: ModelNamed,
    zone: tzinfo | None = None,
    ids: Set[str] | None = None,
) -> Stats:
    """Replays are left out. A side call counts towards the request that it was made for.

    Days are those of `zone`, or else of this machine. `ids` narrows the filter to these requests.
    """
    end = min(wanted.until or time.time(), time.time())
    start = max(wanted.since or 0, archive.earliest(wanted) or end)
    step = next((s for s in _STEPS if (end - start) / s <= _MOST_POINTS), _STEPS[-1])
    resolution = min(step, _COARSEST_CELL)
    cells, sessions = defaultdict[_Cell, Tally](Tally), defaultdict[str, Tally](Tally)
    for figures, bill in bills(archive, wanted, model_named):
        if ids is not None and figures.request_id not in ids:
            continue
        moment = int(figures.created // resolution) * resolution
        cells[moment, figures.mode, figures.model].add(figures, bill)
        if figures.session:
            sessions[figures.session].add(figures, bill)

    total, now = total_of(cells.values()), datetime.now().astimezone(zone)
    day_of = functools.cache(lambda moment: f"{datetime.fromtimestamp(moment, zone):%Y-%m-%d}")
    dearest = heapq.nlargest(
        _MOST_SESSIONS, sessions.items(), key=lambda each: (each[1].cost, each[1].billed_tokens)
    )
    return Stats(
        total=total,
        by_mode=_merge(cells, lambda cell: cell[1]),
        by_model=_merge(cells, lambda cell: cell[2]),
        by_day=_merge(cells, lambda cell: day_of(cell[0])),
        time_zone=str(now.tzinfo),
        by_session={name: total_of([tally]) for name, tally in dearest},
        sessions=len(sessions),
        step=step,
        series=_series(cells, step, now),
        notes=_notes(total),
    )


def _merge[K: Hashable](cells: Mapping[_Cell, Tally], key: Callable[[_Cell], K]) -> dict[K, Tally]:
    groups: defaultdict[K, list[Tally]] = defaultdict(list)
    for cell, tally in cells.items():
        groups[key(cell)].append(tally)
    return {name: total_of(groups[name]) for name in sorted(groups, key=str)}


def _series(cells: Mapping[_Cell, Tally], step: int, now: datetime) -> list[Point]:
    offset = int((now.utcoffset() or timedelta()).total_seconds())
    tallies = _merge(cells, lambda cell: (cell[0] + offset) // step * step - offset)
    moments = range(min(tallies), max(tallies) + 1, step) if tallies else ()
    return [
        Point(moment, tally.requests, tally.received_tokens, tally.sent_tokens, tally.billed_tokens)
        for moment in moments
        for tally in [tallies.get(moment) or Tally()]
    ]


def _notes(total: Tally) -> list[str]:
    sent = total.requests - total.failed - total.cache_hits
    source = (
        f"Billed tokens and cost use the provider's usage for {total.reported:,} of the {sent:,} "
        "requests sent, at list prices."
    )
    if total.reported < sent:
        source += " The rest are estimates, of input only."
    notes = [
        "Received and sent tokens are the proxy's counts; cached tokens are the provider's.",
        source,
        "Untouched is an estimate, with the provider's caching. "
        "Savings are net of side calls, such as summaries, and of caching lost.",
    ]
    if total.unpriced:
        notes.append(
            f"{total.unpriced:,} requests went to models with no known price. "
            "They count in tokens, with a cached token as a tenth, and not in dollars."
        )
    if total.guessed:
        notes.append(
            f"{total.guessed:,} records are from an earlier release, "
            "so their untouched caching is guessed from their sizes."
        )
    return notes
