from __future__ import annotations

from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, tenant_option, user_id, with_settings
from proxy.cli.terminal import local_time, say, table, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings

user_option = click.option(
    "--user", type=user_id, required=True, help="The user's id, as requests give it."
)


@click.group("memory")
def command() -> None:
    """List, add and remove a user's long-term facts."""


@command.command("list")
@user_option
@tenant_option
@json_option
@with_settings()
def list_facts(settings: Settings, user: str, tenant: str | None, as_json: bool) -> None:
    """List a user's facts, oldest first."""
    from proxy.app.storage import Storage
    from proxy.app.users import elsewhere, tenant_for
    from proxy.sources.memory.store import MemoryStore

    with Storage(settings) as storage:
        tenant = tenant_for(storage, user, tenant)
        facts = MemoryStore(storage.database).facts(tenant, user)
        if not facts and (remark := elsewhere(storage, tenant, user)):
            say(remark, err=True)
    if as_json:
        write_json(facts)
    elif facts:
        rows = [
            (f.id, local_time(f.created), f.source + ", pinned" * f.pinned, f.text) for f in facts
        ]
        table(("id", "time", "source", "fact"), rows)
    else:
        say(f"Nothing is remembered for {user!r}.")


@command.command()
@click.argument("text")
@user_option
@click.option("--importance", type=click.FloatRange(0, 1), default=0.5, show_default=True)
@click.option("--pin", is_flag=True, help="Send it first, and never let it fade.")
@tenant_option
@with_settings()
def add(
    settings: Settings, text: str, user: str, importance: float, pin: bool, tenant: str | None
) -> None:
    """Add a fact, and print its id."""
    from proxy.app.storage import Storage
    from proxy.app.users import tenant_for
    from proxy.sources.memory.store import Fact, MemoryStore

    with Storage(settings) as storage:
        store = MemoryStore(storage.database, settings.memory.max_facts)
        fact = Fact.new(text, "cli", importance, pin)
        say(store.add(tenant_for(storage, user, tenant), user, fact).id)


@command.command()
@click.argument("fact_id", metavar="ID")
@user_option
@tenant_option
@with_settings()
def remove(settings: Settings, fact_id: str, user: str, tenant: str | None) -> None:
    """Remove a fact."""
    from proxy.app.storage import Storage
    from proxy.app.users import tenant_for
    from proxy.sources.memory.store import MemoryStore

    with Storage(settings) as storage:
        MemoryStore(storage.database).remove(tenant_for(storage, user, tenant), user, fact_id)
    say(f"Removed {fact_id}.")
