from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("prune")
@click.option("--text-days", type=float, metavar="N", help="Keep text for this long.")
@click.option("--text-mb", type=float, metavar="N", help="Keep this much of the newest text.")
@click.option("--figures-days", type=float, metavar="N", help="Keep records for this long.")
@click.option("--figures-mb", type=float, metavar="N", help="Keep this much of the newest figures.")
@click.option(
    "--rewrite",
    is_flag=True,
    help="Leave no trace of deleted rows, however large the database. Requests wait meanwhile.",
)
@json_option
@with_settings()
def command(settings: Settings, rewrite: bool, as_json: bool, **limits: float | None) -> None:
    """Delete what is past its retention, and free the disk.

    The options override the `archive` settings. With neither, no record is deleted.
    """
    from pydantic import ValidationError

    from proxy.app.storage import Storage
    from proxy.archive.erasing import caveat, wipe
    from proxy.archive.options import ArchiveOptions
    from proxy.archive.retention import prune
    from proxy.core.options import describe
    from proxy.sources.memory.past.store import PastStore

    values = settings.archive.model_dump()
    for name, value in limits.items():
        if value is not None:
            part, unit = name.split("_")
            values[f"keep_{part}"][unit] = value
    try:
        options = ArchiveOptions(**values)
    except ValidationError as error:
        raise click.UsageError(describe(error)) from None

    with Storage(settings) as storage, storage.database.upkeep():
        database = storage.database
        before = database.size()
        pruned = prune(database, options)
        turns = PastStore(database).expire(settings.memory.keep_days)
        database.rewrite() if rewrite else wipe(database)
        after, note = database.size(), "" if rewrite else caveat(database)
    if as_json:
        figures = {"records": pruned.records, "texts": pruned.texts, "remembered_turns": turns}
        write_json({**figures, "bytes_before": before, "bytes_after": after})
        return
    if settings.memory.keep_days:
        say(f"Deleted {turns:,} remembered turns.")
    if options.expires:
        say(f"Deleted {pruned.records:,} records, and the text of {pruned.texts:,} more.")
    elif not settings.memory.keep_days:
        say("No retention is set, so nothing was deleted. Try --text-days 30.")
    say(f"The database went from {before / 2**20:,.1f} MB to {after / 2**20:,.1f} MB.")
    if note and (pruned.records or pruned.texts):
        say(note)
