"""Options that several commands share."""

import functools
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from proxy.app.storage import Storage

Command = Callable[..., None]

_STATES = ("open", "complete", "unsaved", "failed", "cut", "abandoned", "refused", "interrupted")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

tenant_option = click.option(
    "--tenant",
    help="Whose data: a client key's tenant, or as `log --json` names them.  "
    "[default: that of OPENAI_API_KEY, or else of recent requests]",
)


def warn_if_unreached(storage: Storage, tenant: str) -> None:
    """Say so if what a command has stored is for a tenant whose key no client is using."""
    from proxy.stores.tenants import recent_callers

    callers = recent_callers(storage.database)
    # With no key to go by, the client that is in use now is the one meant.
    meant = callers if storage.has_own_key else callers[:1]
    if callers and tenant not in meant and not storage.client_keys.all():
        click.echo(
            f"Warning: this is for tenant {tenant}, but the last request came with another key. "
            f"To reach that client, set OPENAI_API_KEY to its key, or give --tenant {callers[0]}.",
            err=True,
        )


def user_id(text: str) -> str:
    """A user's id as requests give it, in the form in which it is stored."""
    from proxy.core.scope import stored_id

    return stored_id(text)


session_user_option = click.option(
    "--user", type=user_id, help="Whose session, where several users have its id."
)


def with_settings(*flags: str) -> Callable[[Command], Command]:
    """Add `--config` and `--data-dir`, and pass `settings`. `flags` are options that set one."""

    def decorate(command: Command) -> Command:
        @click.option("--config", type=Path, metavar="FILE", help="A YAML file of settings.")
        @click.option("--data-dir", type=Path, metavar="DIR", help="Where the data is kept.")
        @functools.wraps(command)
        def run(**options: Any) -> None:
            from proxy.settings import load_settings

            given = {name: options.pop(name) for name in ("config", "data_dir", *flags)}
            command(settings=load_settings(**given), **options)

        return run

    return decorate


def moment(text: str) -> float:
    """An age such as `2h`, or a local date and time, as a timestamp."""
    from proxy.core.options import parse_seconds

    try:
        if text.strip()[-1:].isdigit() or "T" in text:
            return datetime.fromisoformat(text.strip()).timestamp()
        return time.time() - parse_seconds(text)
    except ValueError:
        raise ValueError(
            f"expected an age such as 2h, or a date such as 2027-01-31: {text!r}"
        ) from None


def tokens(text: str) -> int:
    from proxy.core.options import parse_tokens

    return parse_tokens(text)


def _label(mode: str) -> str:
    """A mode as records name it. One that is not built in may be from a config that is gone."""
    from proxy.core.errors import BadRequest
    from proxy.modes.catalog import Catalog
    from proxy.modes.mode import canonical

    try:
        return Catalog().select(mode).label
    except BadRequest:
        return ", ".join(map(canonical, mode.split(",")))


def with_filter(prefix: str = "") -> Callable[[Command], Command]:
    """Add the options that pick records, and pass `wanted`.

    `prefix` goes before `mode` and `model`, for a command that has its own use for those names.
    """
    options: dict[str, tuple[str, Any, str]] = {
        "search": ("--search", str, "With this text in the request or the answer."),
        "mode": (f"--{prefix}mode", str, "Made in this mode."),
        "model": (f"--{prefix}model", str, "Made for this model."),
        "user": ("--user", user_id, "Of this user."),
        "session": ("--session", str, "Of this session."),
        "task": ("--task", str, "Of this task."),
        "conversation": ("--conversation", str, "In the conversation of the request with this id."),
        "warned": ("--warned", bool, "With a warning."),
        "state": ("--state", click.Choice(_STATES), "That ended so."),
        "since": ("--since", moment, "From this age (2h, 7d) or date on."),
        "until": ("--until", moment, "Before this age or date."),
    }

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**given: Any) -> None:
            from proxy.archive.filter import Filter

            values = {name: given.pop(f"filter_{name}") for name in options}
            if values["mode"]:
                values["mode"] = _label(values["mode"])
            command(wanted=Filter(**values), **given)

        for name, (flag, kind, text) in reversed(options.items()):
            form: dict[str, Any] = {"is_flag": True} if kind is bool else {"type": kind}
            run = click.option(flag, f"filter_{name}", help=text, **form)(run)
        return run

    return decorate
