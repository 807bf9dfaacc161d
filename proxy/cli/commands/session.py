from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, session_user_option, tenant_option, with_settings
from proxy.cli.terminal import local_time, say, table, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.group("session")
def command() -> None:
    """Show and clear the history that the proxy keeps for a session."""


@command.command()
@click.argument("session")
@session_user_option
@tenant_option
@json_option
@with_settings()
def show(
    settings: Settings, session: str, user: str | None, tenant: str | None, as_json: bool
) -> None:
    """List a session's histories, one for each mode. --json has their messages."""
    from proxy.app.storage import Storage
    from proxy.sources.histories import Histories

    with Storage(settings) as storage:
        kept = Histories(storage.database).of_session(storage.tenant(tenant), session, user)
    if as_json:
        write_json(kept)
    elif kept:
        rows = [(h.mode, h.user, len(h.items), h.expires and local_time(h.expires)) for h in kept]
        table(("mode", "user", "messages", "expires"), rows)
    else:
        say(f"No history is kept for {session!r}.")


@command.command()
@click.argument("session")
@click.option("--mode", help="Only this mode's history.")
@session_user_option
@tenant_option
@with_settings()
def clear(
    settings: Settings, session: str, mode: str | None, user: str | None, tenant: str | None
) -> None:
    """Clear a session's history. Its core items stay."""
    from proxy.app.storage import Storage
    from proxy.sources.histories import Histories

    with Storage(settings) as storage:
        count = Histories(storage.database).clear(storage.tenant(tenant), session, mode, user)
    say(f"Histories cleared: {count}.")
