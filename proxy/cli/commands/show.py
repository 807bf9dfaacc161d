from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, write_bytes, write_json

if TYPE_CHECKING:
    from proxy.archive.record import Prompt, Record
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
    from proxy.core.errors import NotFound
    from proxy.review.view import cache_hit

    with Storage(settings) as storage:
        if section is not None:
            text = read_section(storage.archive, name, section)
            if as_json:
                write_json({"text": text})
            else:
                say(text.strip("\r\n"))
            return
        record = storage.archive.find(name)
        archive, outcome = storage.archive, storage.archive.outcome(record)
        if raw or received:
            _write_body(record, archive.prompt(record), received)
            return
        try:
            prompt = archive.prompt(record)
        except NotFound:
            prompt = None
        if as_json:
            write_bytes(export_line(record, prompt, outcome))
        else:
            say(readable(record, prompt, outcome, cache_hit(archive, record, outcome)))


def _write_body(record: Record, prompt: Prompt, received: bool) -> None:
    if prompt.inputs.masked:
        say(f"Credentials are masked here: {', '.join(prompt.inputs.masked)}", err=True)
    body = prompt.received if received else prompt.translated or prompt.sent
    if body is None:
        raise click.ClickException(f"Nothing was sent for {record.id}. Try --received.")
    write_bytes(body.data)
