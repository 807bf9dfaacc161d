import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proxy.cli.options import tenant_option, tokens, with_settings
from proxy.cli.reviewing import counted, yes_option
from proxy.cli.rewrite import shared
from proxy.cli.terminal import say
from proxy.core.errors import ProxyError

if TYPE_CHECKING:
    from proxy.cli.rewrite.batch import Batch
    from proxy.cli.rewrite.manuscript import Manuscript
    from proxy.core.model import Model
    from proxy.modes.mode import Mode
    from proxy.settings import Settings
    from proxy.sources.anchors.store import Report

_FLAGGED_STATUS = 3
_DOLLARS_WORTH_ASKING = 1
_FEWEST_TOKENS = 20


def percentages(text: str) -> tuple[float, float]:
    found = re.fullmatch(r"(\d+)%?-(\d+)%?", text.replace(" ", ""))
    if not found or int(found[1]) >= int(found[2]):
        raise ValueError(f"expected a range such as 20-60%: {text!r}")
    return int(found[1]) / 100, int(found[2]) / 100


@click.command("rewrite")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--task", required=True, help="The task whose anchor applies.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="A file, or a folder for several.  [default: NAME.rewritten.EXT, FOLDER.rewritten]",
)
@click.option("--force", is_flag=True, help="Replace output files that exist.")
@click.option("--dry-run", is_flag=True, help="Estimate the cost and send nothing.")
@yes_option
@click.option(
    "-j", "--jobs", type=click.IntRange(1, 64), default=4, show_default=True, help="Files at once."
)
@click.option(
    "--length",
    type=percentages,
    metavar="MIN-MAX%",
    help="How long an output may be beside its input.  [default: as the task suggests]",
)
@click.option(
    "--allow",
    type=click.Choice(shared.CHECKS),
    multiple=True,
    metavar="CHECK",
    help=f"Accept what this check would flag: {', '.join(shared.CHECKS)}. Repeatable.",
)
@click.option(
    "--retries",
    type=click.IntRange(0, 10),
    default=2,
    show_default=True,
    help="Further tries for an output that fails a check.",
)
@click.option("--segment-tokens", type=tokens, help="[default: the mode's share for input]")
@click.option("--mode", default="anchor", help="A mode that extends `anchor`.")
@shared.model_option
@shared.upstream_option
@tenant_option
@with_settings("upstream")
def command(
    settings: Settings,
    paths: tuple[Path, ...],
    task: str,
    output: Path | None,
    force: bool,
    dry_run: bool,
    yes: bool,
    jobs: int,
    length: tuple[float, float] | None,
    allow: tuple[str, ...],
    retries: int,
    segment_tokens: int | None,
    mode: str,
    model: str,
    tenant: str | None,
) -> None:
    """Rewrite or translate files and folders, segment by segment.

    A segment whose output keeps failing its checks is flagged, and the exit status is 3. The same
    command then does only what was flagged or interrupted.
    """
    import asyncio

    from proxy.app.modes import load_catalog
    from proxy.cli.rewrite.batch import Batch
    from proxy.cli.rewrite.expectations import expectation_of
    from proxy.cli.rewrite.preparing import open_manuscripts
    from proxy.core.model import ECHO
    from proxy.sources.anchors.progress import Run

    chosen = load_catalog(settings).select(mode).mode
    if "anchor" not in chosen.sources:
        raise ProxyError(f"The mode {chosen.id} does not extend `anchor`.")

    async def run(tenant: str) -> None:
        async with shared.open_rewriter(settings, model, tenant, task) as rewriter:
            size = max(segment_tokens or _input_share(rewriter.model, chosen), _FEWEST_TOKENS)
            for manuscript in manuscripts:
                manuscript.cut(size, rewriter.model.tokenizer, expected)
            sequence = Run(tenant, task, "", "", chosen.id)
            batch = Batch(rewriter, expected, retries, store.progress, sequence)
            await _announce(batch, manuscripts, may_ask=not (yes or dry_run))
            if not dry_run:
                await batch.rewrite(manuscripts, jobs)

    with shared.open_anchors(settings, tenant) as (store, tenant):
        anchor = store.find(tenant, task).layers
        # `echo` describes its prompt, which no check would pass.
        allowed = frozenset(shared.CHECKS if model == ECHO else allow)
        expected = expectation_of(anchor, length, allowed)
        manuscripts = open_manuscripts(paths, output, task, anchor.rules, force=force)
        if not manuscripts:
            return
        asyncio.run(run(tenant))
        if not dry_run:
            _conclude(manuscripts, store.report(tenant, task))


def _input_share(model: Model, mode: Mode) -> int:
    from proxy.engine.limits import limits_for
    from proxy.engine.scene import Scene

    limits = limits_for(model, mode.shares.output, cap=mode.cap)
    return Scene(model, limits, mode.shares).share("content")


async def _announce(batch: Batch, manuscripts: list[Manuscript], *, may_ask: bool) -> None:
    from proxy.cli.rewrite.preparing import announce

    likely = await announce(manuscripts, batch.rewriter, batch.expected, batch.run.mode)
    if may_ask and sys.stdin.isatty() and (likely.cost or 0) >= _DOLLARS_WORTH_ASKING:
        click.confirm("Go ahead?", abort=True, err=True)


def _conclude(manuscripts: list[Manuscript], report: Report) -> None:
    segments = [part for each in manuscripts for part in each.segments]
    flagged = sum(not part.is_done for part in segments)
    if len(manuscripts) > 1:
        say(f"Files: {len(manuscripts):,}, segments: {len(segments):,}, flagged: {flagged:,}.")
    sessions = {each.session for each in manuscripts}
    if (others := sum(each.session in sessions for each in report.flagged) - flagged) > 0:
        say(
            f"`ctxmode anchor report` has notes on the terms of {counted(others, 'other segment')}."
        )
    if flagged:
        say(
            f"{counted(flagged, 'segment')} flagged. Run the command again to redo only those, "
            "with another --model if need be, or with --allow CHECK to accept the answers.",
            err=True,
        )
        raise SystemExit(_FLAGGED_STATUS)
