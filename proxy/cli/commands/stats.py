from __future__ import annotations

from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_filter, with_settings
from proxy.cli.reviewing import dollars
from proxy.cli.terminal import say, table, write_json

if TYPE_CHECKING:
    from proxy.archive.reader import Filter
    from proxy.review.stats import Tally
    from proxy.settings import Settings

_COLUMNS = (
    "requests",
    "hits",
    "received",
    "sent",
    "cached",
    "billed",
    "cost",
    "untouched",
    "saved",
)
_DAYS_LISTED = 14


@click.command("stats")
@with_filter()
@json_option
@with_settings()
def command(settings: Settings, wanted: Filter, as_json: bool) -> None:
    """Show tokens, money and cache hits by mode, model and day."""
    from proxy.app.storage import Storage
    from proxy.app.upstreams import load_models
    from proxy.review.stats import gather_stats

    with Storage(settings) as storage:
        stats = gather_stats(storage.archive, wanted, load_models(settings).named)
    if as_json:
        write_json(stats)
        return
    if not stats.total.requests:
        say(f"No matching requests in {settings.data_dir}.")
        return
    days = list(stats.by_day.items())
    groups = {
        "mode": [*stats.by_mode.items(), ("all", stats.total)],
        "model": list(stats.by_model.items()),
        "day": days if wanted.since else days[-_DAYS_LISTED:],
    }
    for title, rows in groups.items():
        table((title, *_COLUMNS), [(name[:40], *_cells(tally)) for name, tally in rows])
        say()
    if len(groups["day"]) < len(days):
        say(f"The last {_DAYS_LISTED} days of {len(days)} are listed. --since lists more.")
    say("Hits are answers from the cache mode. Billed is input tokens, weighted by cache prices.")
    for note in stats.notes:
        say(note)


def _cells(tally: Tally) -> tuple[object, ...]:
    priced = tally.unpriced < tally.requests - tally.failed
    return (
        tally.requests,
        tally.cache_hits,
        tally.received_tokens,
        tally.sent_tokens,
        tally.provider_cached_tokens,
        tally.billed_tokens,
        *(
            dollars(usd if priced else None)
            for usd in (tally.cost, tally.untouched_cost, tally.saved)
        ),
    )
