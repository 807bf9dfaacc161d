from pathlib import Path
from typing import TYPE_CHECKING

import click

from proxy.cli.options import with_settings
from proxy.cli.terminal import say

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("backup")
@click.argument("file", type=Path)
@with_settings()
def command(settings: Settings, file: Path) -> None:
    """Copy the SQLite database to a new FILE, while the server runs.

    The copy holds the archive, memory, sessions, anchors and client keys as they were at one
    moment. Only its owner can read it.
    """
    from proxy.app.storage import SQLITE_FILE
    from proxy.stores.backup import back_up

    if settings.postgres_url:
        raise click.ClickException(
            "The data is in PostgreSQL (postgres_url is set). Back it up with pg_dump."
        )
    if not (source := settings.data_dir / SQLITE_FILE).is_file():
        raise click.UsageError(f"There is no {source}. Name its folder with --data-dir.")
    if not file.parent.is_dir():
        raise click.UsageError(f"There is no folder {file.parent}.")
    back_up(source, file)
    say(f"Wrote {file.stat().st_size / 2**20:,.1f} MB to {file}.")
