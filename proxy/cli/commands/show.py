from __future__ import annotations

from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, write_bytes, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("show")
@click.argument("name", metavar="ID")
@click.option("--raw", is_flag=True, help="Print the exact bytes that were sent.")
@click.option("--received", is_flag=True, help="Print the exact bytes that were received.")
@click.option(
    "--section",
    metavar="[N|all|list]",
    is_flag=False,
    flag_value="list",
    help="Print a section of the request's document, all of it, or the list of its sections.",
)
@json_option
@with_settings()
def command(
    settings: Settings, name: str, raw: bool, received: bool, section: str | None, as_json: bool
) -> None:
    """Show one request: its plan, its prompt and its answer.

    ID is a record's id, a unique start of one, or `last`. With --section it may also be a
    document's id, as a prompt gives it.
    """
    from proxy.app.storage import Storage
    from proxy.archive.export import export_line
    from proxy.cli.readable import readable
    from proxy.cli.sections import read_section

    with Storage(settings) as storage:
        if section is not None:
            text = read_section(storage.archive, name, section)
            if as_json:
                write_json({"text": text})
            else:
                say(text.strip("\r\n"))
            return
        record = storage.archive.find(name)
        prompt, outcome = storage.archive.prompt(record), storage.archive.outcome(record)
    if (raw or received) and prompt.inputs.masked:
        say(f"Credentials are masked here: {', '.join(prompt.inputs.masked)}", err=True)
    if received:
        write_bytes(prompt.received.data)
    elif raw:
        if prompt.sent is None:
            raise click.ClickException(f"Nothing was sent for {record.id}. Try --received.")
        write_bytes((prompt.translated or prompt.sent).data)
    elif as_json:
        write_bytes(export_line(record, prompt, outcome))
    else:
        say(readable(record, prompt, outcome))
