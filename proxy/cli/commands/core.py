from typing import TYPE_CHECKING, BinaryIO

import click

from proxy.cli.options import (
    json_option,
    session_user_option,
    tenant_option,
    warn_if_unreached,
    with_settings,
)
from proxy.cli.terminal import say, table, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings

session_option = click.option("--session", default="", help="For this session alone.")


@click.group("core")
def command() -> None:
    """List, add and remove core items, which are never evicted."""


@command.command("list")
@session_option
@session_user_option
@tenant_option
@json_option
@with_settings()
def list_items(
    settings: Settings, session: str, user: str | None, tenant: str | None, as_json: bool
) -> None:
    """List the core items."""
    from proxy.app.storage import Storage
    from proxy.sources.core_items import CoreItems

    with Storage(settings) as storage:
        items = CoreItems(storage.database, settings.core).items(
            storage.tenant(tenant), session, user
        )
    if as_json:
        write_json(items)
    elif items:
        rows = [(item.name, item.origin, item.user, item.text) for item in items]
        table(("name", "from", "user", "text"), rows)
    else:
        say("There are no core items.")


@command.command()
@click.argument("name")
@click.argument("text", required=False)
@click.option("--file", type=click.File("rb"), help="Read the text from a file; - for input.")
@session_option
@session_user_option
@tenant_option
@with_settings()
def add(
    settings: Settings,
    name: str,
    text: str | None,
    file: BinaryIO | None,
    session: str,
    user: str | None,
    tenant: str | None,
) -> None:
    """Add a core item, or replace the one of that name."""
    from proxy.app.storage import Storage
    from proxy.sources.core_items import CoreItems
    from proxy.text.decoding import decode

    if (text is None) == (file is None):
        raise click.UsageError("Give either TEXT or --file.")
    text = decode(file.read(), file.name).replace("\r\n", "\n") if file else text or ""
    with Storage(settings) as storage:
        owner = storage.tenant(tenant)
        CoreItems(storage.database, settings.core).put(owner, session, name, text, user)
        if not tenant:
            warn_if_unreached(storage, owner)
    say(f"Saved {name!r} for tenant {owner}.")


@command.command()
@click.argument("name")
@session_option
@session_user_option
@tenant_option
@with_settings()
def remove(
    settings: Settings, name: str, session: str, user: str | None, tenant: str | None
) -> None:
    """Remove a core item."""
    from proxy.app.storage import Storage
    from proxy.sources.core_items import CoreItems

    with Storage(settings) as storage:
        CoreItems(storage.database, settings.core).remove(
            storage.tenant(tenant), session, name, user
        )
    say(f"Removed {name!r}.")
