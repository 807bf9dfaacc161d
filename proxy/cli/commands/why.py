from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.terminal import say, write_json

if TYPE_CHECKING:
    from proxy.settings import Settings

_LISTED = 5


@click.command("why")
@click.argument("name", metavar="ID")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
@with_settings()
def command(settings: Settings, name: str, words: tuple[str, ...], as_json: bool) -> None:
    """Say why a phrase was or was not in a prompt.

    ID is a record's id, a unique start of one, or `last`. TEXT is matched as whole words, whatever
    their case, accents or spacing.
    """
    from proxy.app.storage import Storage
    from proxy.review.case import Case
    from proxy.review.why import trace

    with Storage(settings) as storage:
        case = Case.load(storage.archive, storage.archive.find(name))
    found = trace(case, " ".join(words))
    if as_json:
        write_json(found)
        return
    say(f"{found.text!r} in {case.record.id}: {found.conclusion}.\n")
    stages = {
        "Received": found.received,
        "Stored": found.stored,
        "Selected": found.selected,
        "Sent": found.sent,
    }
    for stage, passed in stages.items():
        say(f"{stage:10}{'yes' if passed else 'no'}")
    say(f"Reason    {found.reason}")
    if found.score is not None:
        say(f"Score     {found.score:.2f}")
    say(f"Budget    {found.tokens_sent:,} sent of {found.budget:,} tokens ({found.budget_name})")
    for finding in found.findings[:_LISTED]:
        say(f"\n{'+' if finding.selected else '-'} {finding.where}: {finding.reason}")
        say(f"  {''.join(finding.excerpt)}")
    if found.places > _LISTED:
        say(f"\n… and {found.places - _LISTED:,} more.")
