from typing import TYPE_CHECKING

import click

from proxy.cli.options import tenant_option, user_id, with_settings

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("chat")
@click.option("--model", default="echo", show_default=True, help="The model to talk to.")
@click.option("--mode", default="deep", show_default=True, help="The mode to start in.")
@click.option("--session", default="chat", show_default=True, help="Carry on this session.")
@click.option("--user", type=user_id, default="", help="Whose memory to use.")
@click.option("--upstream", metavar="URL", help="The provider's base URL.")
@tenant_option
@with_settings("upstream")
def command(
    settings: Settings, model: str, mode: str, session: str, user: str, tenant: str | None
) -> None:
    """Talk to a model in the terminal. No server needs to run."""
    from proxy.cli.chat import run_chat

    run_chat(settings, model=model, mode=mode, session=session, user=user, tenant=tenant)
