from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proxy.cli.options import with_filter, with_settings
from proxy.cli.terminal import plain, say, write_bytes

if TYPE_CHECKING:
    from proxy.archive.filter import Filter
    from proxy.settings import Settings


@click.command("export")
@with_filter()
@click.option("--dir", "folder", type=Path, metavar="DIR", help="Write one readable file a prompt.")
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
@with_settings()
def command(settings: Settings, wanted: Filter, folder: Path | None) -> None:
    """Print archived requests as JSON Lines, oldest first."""
    from proxy.app.storage import Storage
    from proxy.archive.export import export_line
    from proxy.cli.readable import readable

    written = 0
    with Storage(settings) as storage:
        for listed in storage.archive.select(wanted, newest_first=False):
            record = listed.record
            prompt = None if listed.question is None else storage.archive.prompt(record)
            outcome = storage.archive.outcome(record)
            if folder is None:
                write_bytes(export_line(record, prompt, outcome))
            elif prompt:
                name = f"{datetime.fromtimestamp(record.created):%Y%m%d-%H%M%S}-{record.id}.txt"
                _write_private(folder / name, plain(readable(record, prompt, outcome)) + "\n")
                written += 1
    if folder:
        say(f"Wrote {written:,} file{'s' * (written != 1)} to {folder}.")


def _write_private(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(0o600)
        file.write_text(text, "utf-8")
    except OSError as error:
        raise click.ClickException(f"Cannot write {file}: {error.strerror}.") from None
