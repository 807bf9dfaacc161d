from __future__ import annotations

from typing import TYPE_CHECKING

import click

from proxy.cli.options import json_option, tokens, with_settings
from proxy.cli.terminal import say, write_bytes, write_json

if TYPE_CHECKING:
    from proxy.exchange.replay import Changes
    from proxy.settings import Settings


@click.command("replay")
@click.argument("name", metavar="ID")
@click.option("--upstream", metavar="URL", help="Send it here.  [default: where it went before]")
@click.option("--model", help="Ask another model.")
@click.option("--mode", help="Plan the original request again in this mode.")
@click.option("--budget", type=tokens, help="Plan the original request again in this budget.")
@click.option("--dry-run", is_flag=True, help="Print the body and send nothing.")
@json_option
@with_settings()
def command(
    settings: Settings,
    name: str,
    upstream: str | None,
    model: str | None,
    mode: str | None,
    budget: int | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Send an archived prompt again, and show both answers.

    The key comes from OPENAI_API_KEY, or from `api_key` in the config.
    """
    import asyncio
    import logging

    from proxy.app.logs import configure_logs
    from proxy.exchange.replay import Changes
    from proxy.settings import load_settings

    configure_logs(logging.WARNING)
    load_settings(upstream=upstream)
    asyncio.run(_replay(settings, name, Changes(upstream, model, mode, budget), dry_run, as_json))


async def _replay(
    settings: Settings, name: str, changes: Changes, dry: bool, as_json: bool
) -> None:
    from proxy.app.wiring import open_app
    from proxy.archive.record import Outcome
    from proxy.cli.readable import answer_text
    from proxy.exchange.replay import dry_run, replay_job

    async with open_app(settings) as app:
        archive = app.storage.archive
        record = archive.find(name)
        job = await replay_job(app.exchange, record, archive.prompt(record), changes, settings.key)
        if dry:
            write_bytes(await dry_run(app.exchange, job))
            return
        old = answer_text(record, archive.outcome(record))
        answer = await app.exchange.complete(job)
    new = answer_text(record, Outcome(answer.text, answer.error, body=answer.body))
    if as_json:
        write_json({"id": job.id, "source": record.id, "state": job.state, "old": old, "new": new})
    else:
        say(f"== Then: {record.id}, {record.model}, {record.tokens_sent:,} tokens ==\n{old}\n")
        say(f"== Now: {job.id}, {job.model.name}, {job.tokens_sent:,} tokens ==\n{new}")
    if job.state != "complete":
        raise SystemExit(1)
