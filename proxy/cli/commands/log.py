import dataclasses
import math
import sys
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_filter, with_settings
from proxy.cli.reviewing import ShownNumber, dollars
from proxy.cli.terminal import local_time, local_zone, say, table, write_json

if TYPE_CHECKING:
    from proxy.archive.filter import Filter
    from proxy.archive.reader import ArchiveReader, Listed
    from proxy.review.conversations import Summary
    from proxy.settings import Settings

_QUESTION = 80
_SILENT_SECONDS = 2


@click.command("log")
@with_filter()
@click.option(
    "--by",
    type=click.Choice(["conversation", "session"]),
    help="Give one line to each conversation, or to each that names a session.",
)
@click.option(
    "-n", "--limit", type=click.IntRange(0, 10**9), default=20, help="How many; 0 for all."
)
@json_option
@with_settings()
def command(settings: Settings, wanted: Filter, by: str | None, limit: int, as_json: bool) -> None:
    """List archived requests, newest first."""

    from proxy.app.storage import Storage

    with Storage(settings) as storage:
        if by:
            wanted = dataclasses.replace(wanted, in_session=by == "session")
            summaries = _conversations(settings, storage.archive, wanted, limit or sys.maxsize)
            rows: Sequence[object] = summaries
        else:
            found = list(islice(storage.archive.select(wanted), limit or None))
            rows = [listed.as_row() for listed in found]
    if as_json:
        write_json(rows)
    elif not rows:
        say(f"No matching records in {settings.data_dir}.")
    elif by:
        _list_conversations(summaries)
    else:
        _list_requests(found)


def _conversations(
    settings: Settings, archive: ArchiveReader, wanted: Filter, limit: int
) -> list[Summary]:
    from proxy.app.upstreams import load_models
    from proxy.archive.conversations.finding import newest_turns
    from proxy.review.conversations import conversation_of

    if unlinked := archive.link(_SILENT_SECONDS):
        say(f"Linking {unlinked:,} requests into conversations. This is done once.", err=True)
        archive.link()
    models, (found, _) = load_models(settings), newest_turns(archive, wanted, limit, None, math.inf)
    return [conversation_of(archive, each.record.id, models.named).summary for each in found]


def _list_requests(found: Sequence[Listed]) -> None:
    table(
        ("id", f"time ({local_zone()})", "mode", "model", "state", "received", "sent", "question"),
        (
            (
                record.id,
                local_time(record.created),
                record.mode if record.origin == "request" else f"({record.origin})",
                record.model[:30],
                record.state,
                record.tokens_received,
                record.tokens_sent,
                question and question[:_QUESTION],
            )
            for record, question in ((listed.record, listed.question) for listed in found)
        ),
    )
    for listed in found:
        for warning in listed.warnings:
            say(f"warning for {listed.record.id}: {warning}")


def _list_conversations(summaries: Sequence[Summary]) -> None:
    counts = ("turns", "received", "sent", "cuts", "misses", "warnings", "cost")
    table(
        ("id", f"latest ({local_zone()})", "user", "session", *counts, "question"),
        (
            (
                each.id,
                local_time(each.latest),
                each.user[:40] or None,
                each.session[:40] or None,
                *(each.turns, each.tokens_received, each.tokens_sent),
                *(each.cuts, each.cache_misses, each.warnings),
                _cost(each),
                each.question and each.question[:_QUESTION],
            )
            for each in summaries
        ),
    )
    say("Misses are those of the provider's cache, and ~ marks an estimate.")
    say("`ctxmode log --conversation ID` lists a conversation's requests.")


def _cost(summary: Summary) -> ShownNumber:
    mark = "~" if summary.is_estimate and summary.cost else ""
    return ShownNumber(f"{mark}{dollars(summary.cost)}")
