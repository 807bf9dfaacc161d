import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import local_time, say, table, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings
    from proxy.stores.client_keys import ClientKeys

_RATE = click.IntRange(0, 10**9)


@click.group("keys")
def command() -> None:
    """Manage the keys that callers must present.

    With none, anyone who can reach the proxy may call it. Running servers follow a change within
    a second or two.
    """


@contextlib.contextmanager
def _keys(settings: Settings) -> Iterator[ClientKeys]:
    from proxy.app.storage import Storage

    with Storage(settings) as storage:
        yield storage.client_keys


@command.command("add")
@click.argument("tenant")
@click.option("--rate", type=_RATE, metavar="N", help="Requests a minute.  [default: no limit]")
@with_settings()
def add(settings: Settings, tenant: str, rate: int | None) -> None:
    """Make a key for TENANT, and print it. All of a tenant's keys reach the same data."""
    with _keys(settings) as keys:
        is_first = not keys.all()
        key, entry = keys.add(tenant, rate or None)
    say(key)
    say(f"Key {entry.id} is for {tenant}. It is not stored, so copy it now.", err=True)
    if is_first:
        say("From now on, callers without a client key are refused.", err=True)
        say("Data stored so far stays with its old tenants, which --tenant reaches.", err=True)


@command.command("list")
@json_option
@with_settings()
def list_keys(settings: Settings, as_json: bool) -> None:
    """List the keys, by their ids."""
    with _keys(settings) as keys:
        found = list(keys.all().values())
    if as_json:
        write_json(found)
    elif not found:
        say("There are no client keys, so callers need none.")
    else:
        table(
            ("id", "tenant", "requests/min", "added", "revoked"),
            (
                (k.id, k.tenant, k.rate, local_time(k.created), k.revoked and local_time(k.revoked))
                for k in found
            ),
        )


@command.command("limit")
@click.argument("key_id", metavar="ID")
@click.argument("rate", type=_RATE)
@with_settings()
def limit(settings: Settings, key_id: str, rate: int) -> None:
    """Allow a key RATE requests a minute. 0 lifts its limit."""
    with _keys(settings) as keys:
        keys.limit(key_id, rate or None)
    say(f"The key may make {rate:,} requests a minute." if rate else "The key has no limit.")


@command.command("revoke")
@click.argument("key_id", metavar="ID")
@with_settings()
def revoke(settings: Settings, key_id: str) -> None:
    """Refuse a key from now on. Its tenant's data stays."""
    with _keys(settings) as keys:
        keys.revoke(key_id)
    say("The key is revoked.")


@command.command("clear")
@click.confirmation_option(prompt="Delete every key, so that callers need none?")
@with_settings()
def clear(settings: Settings) -> None:
    """Delete every key, so that callers need none again."""
    with _keys(settings) as keys:
        keys.clear()
    say("Callers need no client key now.")
