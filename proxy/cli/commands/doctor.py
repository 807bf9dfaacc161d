from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings


@click.command("doctor")
@click.option("--host", help="As for `serve`.")
@click.option("--port", type=int, help="As for `serve`.")
@click.option("--upstream", metavar="URL", help="As for `serve`.")
@json_option
@with_settings("host", "port", "upstream")
def command(settings: Settings, as_json: bool) -> None:
    """Check the config, the stores and the upstreams, and say what to fix.

    The whole database is read. A server that is running on the port is asked whether it is ready,
    and each upstream for its list of models. The exit status is 1 if there is a problem.
    """
    from proxy.server.diagnosis import diagnose

    findings = []
    for finding in diagnose(settings):
        findings.append(finding)
        if not as_json:
            say(f"{finding.verdict:<9}{finding.check:<12} {finding.detail}")
    if as_json:
        write_json(findings)
    if any(finding.verdict == "problem" for finding in findings):
        raise SystemExit(1)
