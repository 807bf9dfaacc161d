from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, table, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("copy")
@json_option
@with_settings()
def command(settings: Settings, as_json: bool) -> None:
    """Copy the data folder's SQLite database to PostgreSQL.

    The target is `postgres_url` (CTXMODE_POSTGRES_URL), and must be empty. Everything is copied
    or nothing is, and the SQLite file stays.
    """
    from proxy.app.storage import SQLITE_FILE, Storage
    from proxy.stores.copying import copy_all

    if not settings.postgres_url:
        raise click.UsageError("Name the target in CTXMODE_POSTGRES_URL, or as postgres_url.")
    if not (file := settings.data_dir / SQLITE_FILE).is_file():
        raise click.UsageError(f"There is no {file}. Name its folder with --data-dir.")
    local = settings.model_copy(update={"postgres_url": None})
    with Storage(local) as source, Storage(settings) as target:
        counts = copy_all(source.database, target.database)
    if as_json:
        write_json(counts)
    else:
        table(("table", "rows"), ((name, rows) for name, rows in counts.items() if rows))
        say("\nCopied. Start, or restart, each node with the same postgres_url.")
