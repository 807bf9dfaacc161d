from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proxy.cli.options import tenant_option, tokens, with_settings
from proxy.cli.rewrite import shared
from proxy.cli.terminal import say
from proxy.core.errors import ProxyError

if TYPE_CHECKING:
    from proxy.cli.rewrite.journal import Journal
    from proxy.cli.rewrite.rewriter import Rewriter
    from proxy.settings import Settings


@click.command("rewrite")
@click.argument("file", type=shared.INPUT_FILE)
@click.option("--task", required=True, help="The task whose anchor applies.")
@click.option("-o", "--output", type=shared.OUTPUT_FILE, help="[default: NAME.rewritten.EXT]")
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@click.option("--segment-tokens", type=tokens, help="[default: the mode's share for input]")
@click.option("--mode", default="anchor", help="A mode that extends `anchor`.")
@shared.model_option
@shared.upstream_option
@tenant_option
@with_settings("upstream")
def command(
    settings: Settings,
    file: Path,
    task: str,
    output: Path | None,
    force: bool,
    segment_tokens: int | None,
    mode: str,
    model: str,
    tenant: str | None,
) -> None:
    """Rewrite or translate a long text, segment by segment.

    After an interruption, the same command goes on where it stopped.
    """
    import asyncio

    from proxy.app.modes import load_catalog
    from proxy.cli.rewrite.journal import Journal
    from proxy.core.body import digest
    from proxy.engine.limits import limits_for
    from proxy.engine.scene import Scene
    from proxy.sources.anchors.progress import Run
    from proxy.text.passages import split

    target = output or file.with_suffix(f".rewritten{file.suffix}")
    if target.exists() and (not force or target.samefile(file)):
        raise ProxyError(f"{target} exists. Name another with -o, or pass --force.")
    chosen = load_catalog(settings).select(mode).mode
    if "anchor" not in chosen.sources:
        raise ProxyError(f"The mode {chosen.id} does not extend `anchor`.")
    # Each output has its own session, so that several files of one task can run side by side.
    name = "".join(filter(str.isprintable, target.name[:100])).strip()
    session = f"{name}#{digest(bytes(target.resolve())).hex()[:6]}"
    progress = target.with_name(f"{target.name}.progress")

    async def run(tenant: str, rest: str, journal: Journal) -> None:
        async with shared.open_rewriter(settings, model, tenant, task) as rewriter:
            known, shares = rewriter.model, chosen.shares
            limits = limits_for(known, shares.output, cap=chosen.cap)
            size = segment_tokens or Scene(known, limits, shares).share("content")
            segments = split(rest, max(size, 20), known.tokenizer)
            await _run(rewriter, journal, segments, mode=chosen.id, session=session)

    with shared.open_anchors(settings, tenant) as (store, tenant):
        rules = store.find(tenant, task).layers.rules
        if not (text := shared.read_text(file)).strip():
            raise ProxyError(f"{file} is empty.")
        newline = "\r\n" if "\r\n" in text else "\n"
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        journal = Journal(progress, task, rules, text)
        if not journal.outputs:
            store.progress.restart(Run(tenant, task, "", session, chosen.id))
        asyncio.run(run(tenant, text[journal.position :], journal))
        target.write_text("".join(journal.outputs).rstrip(" "), "utf-8", newline=newline)
        progress.unlink()
        flagged = sum(each.session == session for each in store.report(tenant, task).flagged)
    advice = " `ctxmode anchor report` lists them." * bool(flagged)
    say(f"Wrote {target}. Segments: {len(journal.outputs):,}, flagged: {flagged:,}.{advice}")


async def _run(rewriter: Rewriter, journal: Journal, segments: list[str], **context: str) -> None:
    done = len(journal.outputs)
    total, warned = done + len(segments), set[str]()
    if done:
        say(f"Resuming after segment {done:,} of {total:,}.", err=True)
    with click.progressbar(length=total, label="Segments", show_pos=True, file=sys.stderr) as bar:
        bar.update(done)
        for number, text in enumerate(segments, done + 1):
            try:
                output, warnings = await rewriter.rewrite(
                    text, segment=f"{number}/{total}", **context
                )
            except ProxyError as error:
                raise ProxyError(
                    f"Segment {number} of {total}: {error} Run the command again to go on from "
                    "here, with another --model or --segment-tokens if need be."
                ) from None
            journal.add(text, output)
            for warning in set(warnings) - warned:
                say(f"\nSegment {number}: {warning}", err=True)
            warned.update(warnings)
            bar.update(1)
