from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, with_settings
from proxy.cli.reviewing import counted
from proxy.cli.terminal import plain, say, write_json

if TYPE_CHECKING:
    from proxy.review.case import Case
    from proxy.review.diff import Change
    from proxy.review.prefix import Divergence
    from proxy.settings import Settings

_SIGNS = {"kept": " ", "both": " ", "added": "+", "second": "+", "shortened": "~"}
_COLOURS = {"+": "green", "-": "red", "~": "yellow"}
_AT_EACH_END = 2
_LINES = 12


@click.command("diff")
@click.argument("name", metavar="ID")
@click.argument("other", metavar="[ID]", required=False)
@click.option("--full", is_flag=True, help="List every message, and all added text.")
@json_option
@with_settings()
def command(settings: Settings, name: str, other: str | None, full: bool, as_json: bool) -> None:
    """Show a request against its prompt, or compare two prompts.

    With two ids, it names the first point where the prefix changed, and why.
    """
    from proxy.app.storage import Storage
    from proxy.app.upstreams import load_models
    from proxy.review.case import Case
    from proxy.review.diff import changes
    from proxy.review.prefix import divergence

    with Storage(settings) as storage:
        records = [storage.archive.find(each) for each in filter(None, (name, other))]
        models = load_models(settings)
        case, *second = (Case.load(storage.archive, record, models) for record in records)
        found = divergence(storage.archive, case, second[0], models.named) if second else None
    if as_json:
        write_json(found or changes(case))
    elif found:
        _print_divergence(found)
    else:
        record, sent = case.record, "would have been sent" if case.observed else "sent"
        say(f"{record.id} in {record.mode}")
        say(f"{record.tokens_received:,} tokens received, {case.plan.tokens:,} {sent}")
        reasons = set[str]()
        for change in changes(case):
            _print_change(case, change, full, goes_on=change.reason in reasons)
            reasons.add(change.reason)


def _print_change(case: Case, change: Change, full: bool, goes_on: bool) -> None:
    """`goes_on` means that its reason has been given already."""
    from proxy.core.transcript import full_text
    from proxy.review.case import gist

    sign = _SIGNS.get(change.fate, "-")
    subject = change.section if change.fate == "added" else _span(change.first, change.last)
    title = f"{subject} {change.fate}, {change.tokens:,} tokens"
    if not goes_on:
        say()
    _line(sign, title if goes_on else f"{title}: {change.reason}", bold=True)
    if goes_on and change.fate == "dropped" and not full:
        return
    if change.text:
        lines, at_each_end = change.text.splitlines(), _LINES // 2
        lines = lines if full else [gist(line, 200) for line in lines]
    else:
        numbered = enumerate(case.received.messages[change.first - 1 : change.last], change.first)
        lines = [f"#{n} {message.role}: {gist(full_text(message))}" for n, message in numbered]
        at_each_end = _AT_EACH_END
    if not full and (unlisted := len(lines) - 2 * at_each_end) > 1:
        lines[at_each_end:-at_each_end] = [f"… {unlisted:,} more …"]
    for line in lines:
        _line(sign, f"  {line}")


def _print_divergence(found: Divergence) -> None:
    shared = f"{counted(found.shared_messages, 'message')}, {found.shared_tokens:,} tokens"
    say(f"Shared prefix  {shared}")
    if found.changed_at is not None:
        where = (
            f"message {found.changed_at} of the prompt" if found.changed_at else "the very start"
        )
        say(f"First change   {where}")
    say(f"Why            {found.reason}")
    for sign, excerpt in zip("-+", found.excerpts or (), strict=False):
        _line(sign, excerpt)
    cache = found.cache
    reported = "" if cache.reported is None else f", and it reported {cache.reported:,}"
    say(f"Cache          the provider could read about {cache.expected:,} tokens{reported}")
    if cache.obstacle:
        say(f"Limited as     {cache.obstacle}")
    say(f"\n- only in {found.first}   + only in {found.second}")
    for hunk in found.hunks:
        span = _span(hunk.first, hunk.last)
        _line(_SIGNS.get(hunk.side, "-"), f"{span:12}{hunk.tokens:>8,} tokens  {hunk.opening}")


def _span(first: int, last: int) -> str:
    return f"#{first}" if first == last else f"#{first}-{last}"


def _line(sign: str, text: str, bold: bool = False) -> None:
    click.secho(plain(f"{sign} {text}"), fg=_COLOURS.get(sign), bold=bold)
