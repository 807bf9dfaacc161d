from typing import TYPE_CHECKING

import click

from proxy.cli.options import with_settings
from proxy.cli.terminal import say

if TYPE_CHECKING:
    from proxy.settings import Settings

_TRIAL = '{"model":"echo","messages":[{"role":"user","content":"Hello"}]}'


@click.command("serve")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="The port to listen on.  [default: 8484]")
@click.option("--upstream", metavar="URL", help="The provider's base URL.  [default: OpenAI]")
@click.option("--mode", metavar="NAME", help="For requests that name none.  [default: full]")
@click.option("--workers", type=int, help="How many processes serve.  [default: 1]")
@with_settings("host", "port", "upstream", "mode", "workers")
def command(settings: Settings) -> None:
    """Run the proxy."""
    from proxy.server.run import check_startup, serve
    from proxy.server.sign_ins import local_origin

    check_startup(settings)
    origin = local_origin(settings)
    say(f"Base URL  {origin}/v1")
    _say_how_to_sign_in(settings, origin)
    say(f"Upstream  {settings.upstream.partition('?')[0]}")
    say(f"Data      {settings.data_dir}")
    say("\nTry it, with no key:")
    say(f"  curl {origin}/v1/chat/completions -H 'X-Context-Mode: window' -d '{_TRIAL}'\n")
    serve(settings)


def _say_how_to_sign_in(settings: Settings, origin: str) -> None:
    from proxy.app.storage import Storage
    from proxy.server.admin_token import admin_token
    from proxy.server.sign_ins import SignIns

    if settings.admin_token:
        # An operator who chose a token gets nothing in the log that opens the archive.
        say(f"Inspector {origin}/ui/")
        return
    with Storage(settings) as storage:
        link = SignIns(settings, storage).new_link()
        say(f"Inspector {link}  (works once; `ctxmode ui` prints another)")
        say(f"Admin API Bearer {admin_token(settings, storage)}")
