import os
import sys
from typing import TYPE_CHECKING

import click

from proxy.cli.options import tokens, with_settings
from proxy.cli.terminal import say

if TYPE_CHECKING:
    from proxy.settings import Settings

DEFAULT_MODE = "auto"
DEFAULT_TENANT = "run"

# Copied as the command is loaded: ctxmode then sets variables for its own libraries.
_ENVIRONMENT = dict(os.environ)


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--mode", metavar="NAME", help=f"The mode.  [default: {DEFAULT_MODE}]")
@click.option("--upstream", metavar="URL", help="The provider's base URL.  [default: the client's]")
@click.option("--budget", type=tokens, metavar="N", help="The most tokens in a prompt, as in 24k.")
@click.option("--tenant", default=DEFAULT_TENANT, show_default=True, help="Whose data it is.")
@with_settings("mode", "upstream")
def command(settings: Settings, program: tuple[str, ...], budget: int | None, tenant: str) -> None:
    """Run a client, such as claude, codex, opencode or aider, through a proxy of its own."""
    from proxy.cli.run.child import run_child
    from proxy.cli.run.clients import point_at_proxy
    from proxy.cli.run.launch import Launch
    from proxy.cli.run.log_file import logging_to_file
    from proxy.cli.run.summary import summary_of
    from proxy.server.private import PrivateProxy

    if "mode" not in settings.model_fields_set:
        settings = settings.model_copy(update={"mode": DEFAULT_MODE})
    upstream = settings.upstream if "upstream" in settings.model_fields_set else None
    proxy = PrivateProxy(settings, tenant or DEFAULT_TENANT, budget)
    with Launch(program, _ENVIRONMENT, proxy, upstream) as launch:
        point_at_proxy(launch)
        proxy.check()
        with logging_to_file(settings) as own_stderr, proxy.serving():
            status = run_child(launch, own_stderr)
    say(summary_of(proxy), err=True)
    sys.exit(status)
