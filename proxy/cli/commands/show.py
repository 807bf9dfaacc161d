from __future__ import annotations

from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, write_bytes

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("show")
@click.argument("name", metavar="ID")
@click.option("--raw", is_flag=True, help="Print the exact bytes that were sent.")
@click.option("--received", is_flag=True, help="Print the exact bytes that were received.")
@json_option
@with_settings()
def command(settings: Settings, name: str, raw: bool, received: bool, as_json: bool) -> None:
    """Show one request: its plan, its prompt and its answer.

    ID is a record's id, a unique start of one, or `last`.
    """
    from proxy.app.storage import Storage
    from proxy.archive.export import export_line
    from proxy.cli.readable import readable

    with Storage(settings) as storage:
        record = storage.archive.find(name)
        prompt, outcome = storage.archive.prompt(record), storage.archive.outcome(record)
    if received:
        write_bytes(prompt.received.data)
    elif raw:
        if prompt.sent is None:
            raise click.ClickException(f"Nothing was sent for {record.id}. Try --received.")
        write_bytes(prompt.sent.data)
    elif as_json:
        write_bytes(export_line(record, prompt, outcome))
    else:
        say(readable(record, prompt, outcome))
