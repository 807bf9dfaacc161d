from __future__ import annotations

from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import table, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("modes")
@json_option
@with_settings()
def command(settings: Settings, as_json: bool) -> None:
    """List the modes."""
    from proxy.app.wiring import load_catalog

    modes = load_catalog(settings).modes.values()
    if as_json:
        write_json([mode.as_json for mode in modes])
    else:
        rows = [(mode.id, mode.cap, mode.description) for mode in modes]
        table(("mode", "cap", "what is sent"), rows)
