from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, tenant_option, user_id, warn_if_unreached, with_settings
from proxy.cli.terminal import local_time, say, table, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings
    from proxy.sources.memory.store import Fact

user_option = click.option(
    "--user", type=user_id, required=True, help="The user's id, as requests give it."
)


@click.group("memory")
def command() -> None:
    """Manage a user's facts, and the conversations that `remember` holds."""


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
        table(("id", "time", "source", "fact"), [_row(fact) for fact in facts])
    else:
        say(f"Nothing is remembered for {user!r}.")


def _row(fact: Fact) -> tuple[str, str, str, str]:
    source = f"{fact.source}, pinned" if fact.pinned else fact.source
    text = f"{fact.text} (from: {fact.said})" if fact.said else fact.text
    return fact.id, local_time(fact.created), source, text


@command.command()
@click.argument("conversation", metavar="[ID]", required=False)
@user_option
@tenant_option
@json_option
@with_settings()
def conversations(
    settings: Settings, conversation: str | None, user: str, tenant: str | None, as_json: bool
) -> None:
    """List the conversations that `remember` holds, or print one."""
    from proxy.app.storage import Storage
    from proxy.app.users import elsewhere, tenant_for
    from proxy.sources.memory.past.store import PastStore

    with Storage(settings) as storage:
        tenant, past = tenant_for(storage, user, tenant), PastStore(storage.database)
        turns = past.transcript(tenant, user, conversation) if conversation else []
        held = [] if conversation else past.conversations(tenant, user)
        if not (turns or held) and (remark := elsewhere(storage, tenant, user)):
            say(remark, err=True)
    if as_json:
        write_json(turns or held)
    elif turns:
        for turn in turns:
            say(f"[{local_time(turn.created)}]\nuser: {turn.said}\nassistant: {turn.answer}")
    elif held:
        rows = [(each.id, local_time(each.ended), str(each.turns), each.opening) for each in held]
        table(("id", "last turn", "turns", "opening"), rows)
    else:
        say(f"No conversation is remembered for {user!r}.")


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
        owner = tenant_for(storage, user, tenant)
        say(store.add(owner, user, fact).id)
        if not tenant:
            warn_if_unreached(storage, owner)


@command.command()
@click.argument("name", metavar="ID")
@user_option
@tenant_option
@with_settings()
def remove(settings: Settings, name: str, user: str, tenant: str | None) -> None:
    """Remove a fact or a conversation."""
    from proxy.app.storage import Storage
    from proxy.app.users import remove_fact, tenant_for
    from proxy.sources.memory.past.store import PastStore

    with Storage(settings) as storage:
        tenant, past = tenant_for(storage, user, tenant), PastStore(storage.database)
        if any(each.id == name for each in past.conversations(tenant, user)):
            past.remove(tenant, user, name)
        else:
            remove_fact(storage, tenant, user, name)
    say(f"Removed {name}.")
