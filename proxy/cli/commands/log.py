from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_filter, with_settings
from proxy.cli.terminal import local_time, say, table, write_json

if TYPE_CHECKING:
    from proxy.archive.reader import Filter
    from proxy.settings import Settings


@click.command("log")
@with_filter()
@click.option(
    "-n", "--limit", type=click.IntRange(0, 10**9), default=20, help="How many; 0 for all."
)
@json_option
@with_settings()
def command(settings: Settings, wanted: Filter, limit: int, as_json: bool) -> None:
    """List archived requests, newest first."""

    from proxy.app.storage import Storage

    with Storage(settings) as storage:
        found = list(islice(storage.archive.select(wanted), limit or None))
    if as_json:
        write_json([listed.as_row() for listed in found])
    elif not found:
        say(f"No matching records in {settings.data_dir}.")
    else:
        table(
            ("id", "time", "mode", "model", "state", "received", "sent", "question"),
            (
                (
                    record.id,
                    local_time(record.created),
                    record.mode if record.origin == "request" else f"({record.origin})",
                    record.model[:30],
                    record.state,
                    record.tokens_received,
                    record.tokens_sent,
                    question and question[:80],
                )
                for record, question in ((listed.record, listed.question) for listed in found)
            ),
        )
        for listed in found:
            for warning in listed.warnings:
                say(f"warning for {listed.record.id}: {warning}")
