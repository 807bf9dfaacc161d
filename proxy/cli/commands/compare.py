from typing import TYPE_CHECKING, Any

import click

from proxy.cli.options import json_option, tokens, with_filter, with_settings
from proxy.cli.reviewing import (
    confirm_spending,
    counted,
    dollars,
    in_app,
    progress,
    share,
    side_by_side,
    yes_option,
)
from proxy.cli.terminal import say, table, write_json

if TYPE_CHECKING:
    from proxy.app.wiring import App
    from proxy.archive.filter import Filter
    from proxy.archive.record import Record
    from proxy.review.compare import Comparison
    from proxy.settings import Settings

_OFFLINE_LIMIT = 1000
_LIVE_LIMIT = 10


@click.command("compare")
@click.option("--modes", default="full,window,budget", show_default=True, help="The modes to try.")
@click.option("--budget", type=tokens, help="For the modes that rewrite.  [default: as archived]")
@with_filter()
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    help=f"The newest so many; 0 for all.  [default: {_OFFLINE_LIMIT}, or {_LIVE_LIMIT} if live]",
)
@click.option("--live", is_flag=True, help="Also send them, and set the answers side by side.")
@yes_option
@json_option
@with_settings()
def command(
    settings: Settings,
    wanted: Filter,
    modes: str,
    budget: int | None,
    limit: int | None,
    live: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Plan archived requests again under each mode, offline, and compare the results."""
    import msgspec

    from proxy.review.compare import Comparison
    from proxy.review.traffic import traffic_of

    most = (_LIVE_LIMIT if live else _OFFLINE_LIMIT) if limit is None else limit

    async def run(app: App) -> None:
        comparison = Comparison(app.replayer, app.modes.catalog, modes.split(","), budget)
        records, played, failed = traffic_of(app.storage.archive, wanted, most, app.models.named)
        if failed and not records:
            raise click.ClickException("Every matching request failed, so none was billed.")
        if not records:
            raise click.ClickException(
                f"No matching requests in {settings.data_dir}. `ctxmode demo` makes some."
            )
        for each in progress(played, "Planning"):
            await comparison.add_from(app.storage.archive, each)
        if not as_json:
            _print_results(comparison, len(records), failed, is_partial=len(records) == most)
        report = msgspec.to_builtins(comparison.results)
        if live:
            confirm_spending(*comparison.price_of_sending(), yes)
            for record in records:
                await _send(app, comparison, record, report if as_json else None)
        if as_json:
            write_json(report)

    in_app(settings, run)


def _print_results(comparison: Comparison, count: int, failed: int, is_partial: bool) -> None:
    say(
        f"The newest {counted(count, 'request')} (-n 0 takes all):"
        if is_partial
        else f"{counted(count, 'request')}:"
    )
    table(
        ("mode", "sent", "of received", "billed", "cost", "names kept", "of"),
        [
            (
                mode,
                result.sent_tokens,
                share(result.sent_tokens, result.received_tokens),
                result.billed_tokens,
                dollars(result.cost),
                share(result.names_kept, result.names),
                result.names,
            )
            for mode, result in comparison.results.items()
        ],
    )
    say()
    for note in comparison.notes(failed):
        say(note)


async def _send(
    app: App, comparison: Comparison, record: Record, report: dict[str, Any] | None
) -> None:
    """Print the answers, or with a report, add them to it."""
    from proxy.review.case import Case, answer_text, gist

    case = Case.load(app.storage.archive, record)
    columns = [(f"then: {record.mode}", answer_text(record, case.outcome))]
    for mode, changes in comparison.changes.items():
        request = await app.replayer.request(record, case.prompt, changes, app.settings.key)
        new = await app.replayer.send(record, request)
        columns.append((f"{mode}: {new.tokens_sent:,} tokens", new.answer))
        if report is not None:
            row = {"id": new.id, "source": record.id, "state": new.state, "answer": new.answer}
            report[mode].setdefault("answers", []).append(row)
    if report is None:
        say(f"\n{record.id}: {gist(case.prompt.question)}")
        side_by_side(columns)
