from __future__ import annotations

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
    from proxy.server.admin_token import login_link
    from proxy.server.run import check_startup, serve

    check_startup(settings)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    origin = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    say(f"Base URL  {origin}/v1")
    say(f"Inspector {login_link(settings, origin)}")
    say(f"Upstream  {settings.upstream.partition('?')[0]}")
    say(f"Data      {settings.data_dir}")
    say("\nTry it, with no key:")
    say(f"  curl {origin}/v1/chat/completions -H 'X-Context-Mode: window' -d '{_TRIAL}'\n")
    serve(settings)
