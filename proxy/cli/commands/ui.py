from typing import TYPE_CHECKING

import click

from proxy.cli.options import with_settings
from proxy.cli.terminal import say

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("ui")
@click.option("--port", type=int, help="The port that the server listens on.  [default: 8484]")
@click.option("--sign-out", is_flag=True, help="Instead, end every session and unused link.")
@with_settings("port")
def command(settings: Settings, sign_out: bool) -> None:
    """Print a link that signs in to the inspector, once and within an hour."""
    from proxy.app.storage import SERVER_STORE, Storage
    from proxy.server.sign_ins import SignIns

    with Storage(settings) as storage:
        storage.disposable(SERVER_STORE).check()
        sign_ins = SignIns(settings, storage)
        say(f"Sessions ended: {sign_ins.end_all()}" if sign_out else sign_ins.new_link())
