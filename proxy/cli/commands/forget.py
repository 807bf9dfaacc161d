from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, tenant_option, user_id, with_settings
from proxy.cli.terminal import say, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("forget")
@click.option("--user", type=user_id, required=True, help="The user's id, as requests give it.")
@tenant_option
@click.option("--yes", is_flag=True, help="Do not ask first.")
@json_option
@with_settings()
def command(settings: Settings, user: str, tenant: str | None, yes: bool, as_json: bool) -> None:
    """Erase a user from memory, sessions, archive, summaries and cache."""
    from proxy.app.storage import Storage
    from proxy.app.users import elsewhere, forget, tenant_for
    from proxy.archive.erasing import caveat

    with Storage(settings) as storage:
        tenant = tenant_for(storage, user, tenant)
        if not yes:
            click.confirm(f"Erase {user!r} of tenant {tenant!r} for good?", abort=True, err=True)
        gone = forget(storage, tenant, user)
        nothing = f"Nothing was stored for {user!r} of tenant {tenant!r}."
        remark = nothing if gone.is_empty else caveat(storage.database)
        remarks = remark, elsewhere(storage, tenant, user)
    if as_json:
        write_json(gone)
    else:
        say(
            f"Erased {gone.records} records, {gone.facts} facts, "
            f"{gone.conversations} remembered conversations, {gone.histories} kept histories, "
            f"{gone.core_items} core items, {gone.segments} anchor segments "
            f"and {gone.cached} summary and cache keys."
        )
    for remark in filter(None, remarks):
        say(remark, err=True)
