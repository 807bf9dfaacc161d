from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from proxy.cli.options import json_option, tokens, with_filter, with_settings
from proxy.cli.reviewing import confirm_spending, in_app, yes_option
from proxy.cli.terminal import say, write_bytes, write_json

if TYPE_CHECKING:
    from proxy.app.wiring import App
    from proxy.archive.filter import Filter
    from proxy.archive.record import Record
    from proxy.review.case import Case
    from proxy.review.ending import Ending
    from proxy.review.replay import Changes, Replayed
    from proxy.settings import Settings


class _Chosen(NamedTuple):
    record: Record
    load: Callable[[], Case]


@click.command("replay")
@click.argument("name", metavar="[ID | FILE]", required=False)
@click.option("--upstream", metavar="URL", help="Send it here.  [default: where it went before]")
@click.option("--model", help="Ask another model.")
@click.option("--mode", help="Plan the original request again in this mode.")
@click.option("--budget", type=tokens, help="Plan it again in this budget.  [default: its own]")
@click.option("--dry-run", is_flag=True, help="Print the body and send nothing.")
@with_filter("from-")
@click.option("-n", "--limit", type=click.IntRange(0), help="Only the newest so many; 0 for all.")
@yes_option
@json_option
@with_settings()
def command(
    settings: Settings,
    wanted: Filter,
    name: str | None,
    upstream: str | None,
    model: str | None,
    mode: str | None,
    budget: int | None,
    dry_run: bool,
    limit: int | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Send archived prompts again, and show both answers.

    Name one record, a FILE that `ctxmode export` wrote, or filters for a batch. A file's prompts
    go to the upstream configured here. The key comes from OPENAI_API_KEY, or from `api_key` in
    the config.
    """
    from proxy.archive.filter import Filter
    from proxy.review.replay import Changes
    from proxy.settings import load_settings

    is_batch = wanted != Filter() or limit is not None
    is_file = name is not None and name != "last" and not _is_id(name)
    if not name and not is_batch:
        raise click.UsageError("Name a record or a file, or give a filter such as --since 1h.")
    if name and is_batch and not is_file:
        raise click.UsageError("Filters choose a batch: give them or an id, not both.")
    load_settings(upstream=upstream)
    changes = Changes(upstream, model, mode, budget)

    async def run(app: App) -> bool:
        # A mistyped mode is one error, not one for each record.
        app.modes.catalog.select(mode or "full")
        if name and not is_file:
            chosen = _from_archive(app, [app.storage.archive.find(name)])
            return await _replay(app, chosen, changes, dry_run, as_json, is_batch=False)
        if name:
            chosen = _from_file(app, Path(name), wanted)[-(limit or 0) :]
        else:
            chosen = _from_archive(app, app.storage.archive.traffic(wanted, limit or 0))
        if not chosen:
            raise click.ClickException(f"No matching requests in {name or settings.data_dir}.")
        if not dry_run:
            confirm_spending(len(chosen), *await _price(app, chosen, changes), yes)
        return await _replay(app, chosen, changes, dry_run, as_json, is_batch=True)

    if not in_app(settings, run):
        raise SystemExit(1)


def _is_id(name: str) -> bool:
    return all(character in "0123456789abcdef" for character in name.lower())


def _from_archive(app: App, records: list[Record]) -> list[_Chosen]:
    from proxy.review.case import Case

    return [_Chosen(record, partial(Case.load, app.storage.archive, record)) for record in records]


def _from_file(app: App, file: Path, wanted: Filter) -> list[_Chosen]:
    from proxy.archive.export import read_export
    from proxy.review.case import Case
    from proxy.review.replay import adopt
    from proxy.text.decoding import decode

    try:
        text = decode(file.read_bytes(), str(file))
    except OSError as error:
        raise click.ClickException(
            f"{str(file)!r} is not a record's id, nor a file that can be read: {error.strerror}."
        ) from None
    tenant, chosen = app.storage.tenant(), []
    for record, prompt, outcome in read_export(text, str(file), wanted.only_requests()):
        chosen.append(_Chosen(record, partial(Case, *adopt(record, prompt, tenant), outcome)))
    return chosen


async def _price(app: App, chosen: list[_Chosen], changes: Changes) -> tuple[int, float | None]:
    """The input tokens, and the cost at list prices if the answers are as long as before."""
    from proxy.core.answer import Usage
    from proxy.core.errors import BadRequest
    from proxy.review.billing.tariff import Tariff

    total, costs = 0, []
    for record, load in chosen:
        case = load()
        try:
            attempt = await app.replayer.preview(case.record, case.prompt, changes)
        except BadRequest:
            continue  # It will be refused, at no cost.
        total += attempt.tokens
        if (tariff := Tariff(attempt.parsed.model.prices)).priced:
            costs.append(tariff.charge(Usage(attempt.tokens, record.output_tokens or 0))[1])
    return total, sum(costs) if costs else None


async def _replay(
    app: App, chosen: list[_Chosen], changes: Changes, dry: bool, as_json: bool, is_batch: bool
) -> bool:
    """Whether all went well. In a batch, one failure does not stop the rest."""
    from proxy.core.errors import BadRequest
    from proxy.review.case import answer_text, said_in
    from proxy.review.ending import Ending

    rows, all_well = [], True
    for _, load in chosen:
        case = load()
        record, key = case.record, app.settings.key
        try:
            request = await app.replayer.request(
                case.record, case.prompt, changes, key, offline=dry
            )
            for warning in request.parsed.trace.warnings:
                say(f"{record.id}: {warning}", err=True)
            if dry:
                body = (await app.exchange.preview(request)).body.data
                write_bytes(b" ".join(body.splitlines()) + b"\n" if is_batch else body)
                continue
        except BadRequest as error:
            if not is_batch:
                raise
            say(f"{record.id}: {error}", err=True)
            all_well = False
            continue
        route = request.parsed.route
        if key and not (route.takes_key_of("operator") or route.options.holds_key):
            address = route.address
            say(
                f"The settings do not name {address}, so it gets no key without --upstream.",
                err=True,
            )
        old, new = answer_text(record, case.outcome), await app.replayer.send(record, request)
        all_well &= new.state == "complete"
        if as_json:
            rows.append(
                {
                    "id": new.id,
                    "source": record.id,
                    "state": new.state,
                    "old": old,
                    "new": new.answer,
                }
            )
        else:
            then = Ending.of(record, case.outcome)
            _print("Then", record, said_in(record, case.outcome), then)
            say()
            _print("Now", new, new.said, new.ending)
            if is_batch:
                say()
    if as_json and not dry:
        write_json(rows if is_batch else rows[0])
    return all_well


def _print(when: str, record: Record | Replayed, said: str, ending: Ending) -> None:
    say(f"== {when}: {record.id}, {record.model}, {record.tokens_sent:,} tokens ==")
    if said:
        say(said)
    if ending.tone != "good":
        say(f"!! {ending}")
