from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_filter, with_settings
from proxy.cli.reviewing import dollars
from proxy.cli.terminal import say, table, write_json

if TYPE_CHECKING:
    from proxy.archive.filter import Filter
    from proxy.review.billing.tally import Tally
    from proxy.settings import Settings

_COLUMNS = (
    "requests",
    "hits",
    "received",
    "sent",
    "cached",
    "billed",
    "tokens saved",
    "cost",
    "untouched",
    "saved",
)
_DAYS_LISTED = 14
_SESSIONS_LISTED = 10


@click.command("stats")
@with_filter()
@json_option
@with_settings()
def command(settings: Settings, wanted: Filter, as_json: bool) -> None:
    """Show tokens, money and cache hits by mode, model, session and day."""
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
    days = days if wanted.since else days[-_DAYS_LISTED:]
    groups = {
        "mode": [*stats.by_mode.items(), ("all", stats.total)],
        "model": list(stats.by_model.items()),
        "session": list(stats.by_session.items())[:_SESSIONS_LISTED],
        f"day ({stats.time_zone})": days,
    }
    for title, rows in groups.items():
        if rows:
            table((title, *_COLUMNS), [(name, *_cells(tally)) for name, tally in rows])
            say()
    if stats.sessions > _SESSIONS_LISTED:
        say(f"The dearest {_SESSIONS_LISTED} sessions of {stats.sessions:,} are listed.")
    if len(days) < len(stats.by_day):
        say(f"The last {len(days)} days of {len(stats.by_day)} are listed. --since lists more.")
    say("Hits are answers from the cache mode. Billed is input tokens, weighted by cache prices.")
    for note in stats.notes:
        say(note)


def _cells(tally: Tally) -> tuple[object, ...]:
    money = (tally.cost, tally.untouched_cost, tally.saved)
    return (
        tally.requests,
        tally.cache_hits,
        tally.received_tokens,
        tally.sent_tokens,
        tally.provider_cached_tokens,
        tally.billed_tokens,
        tally.saved_tokens,
        *(dollars(amount if tally.is_priced else None) for amount in money),
    )
