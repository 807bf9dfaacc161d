"""What a rewrite does before it calls a model: reading its files, and saying what lies ahead."""

from collections.abc import Sequence
from pathlib import Path

from proxy.cli.reviewing import counted
from proxy.cli.rewrite.estimate import Forecast, forecast
from proxy.cli.rewrite.expectations import Expectation
from proxy.cli.rewrite.files import choose_files
from proxy.cli.rewrite.journal import Journal
from proxy.cli.rewrite.manuscript import Manuscript
from proxy.cli.rewrite.rewriter import Rewriter
from proxy.cli.terminal import say
from proxy.core.errors import BadRequest
from proxy.sources.anchors.anchor import Rules, Term
from proxy.sources.anchors.wording import Wording

_MOST_NAMED = 3
_SAMPLE = 100_000
_FEWEST_TELLING_TERMS = 2


def open_manuscripts(
    paths: Sequence[Path], output: Path | None, task: str, rules: Rules, *, force: bool
) -> list[Manuscript]:
    """The files that still need work. Any that cannot be read stops the run before it costs."""
    pairs, left_out = choose_files(paths, output)
    is_one_file = len(paths) == 1 and not paths[0].is_dir()
    manuscripts, finished = [], []
    for pair in pairs:
        target, journal = pair.target, Journal(pair.target, task, rules)
        if force or not target.exists() or journal.wrote(target.read_bytes()):
            manuscripts.append(Manuscript(pair, journal))
        elif journal.file.exists():
            raise BadRequest(
                f"{target} has changed since this rewrite began. Pass --force to replace it, or "
                f"delete {journal.file.name} to keep it as it is."
            )
        elif is_one_file:
            raise BadRequest(f"{target} exists. Name another with -o, or pass --force.")
        else:
            finished.append(target)
    if is_one_file and not manuscripts[0].text.strip():
        raise BadRequest(f"{paths[0]} is empty.")
    if left_out:
        say(f"Left out, as neither Markdown nor text: {_some(left_out)}.", err=True)
    if finished:
        say(f"Left as they are, without --force: {_some(finished)}.", err=True)
    return manuscripts


async def announce(
    manuscripts: Sequence[Manuscript],
    rewriter: Rewriter,
    expected: Expectation,
    mode: str,
) -> Forecast:
    """Say what is to be done, and what it may cost."""
    segments = [part for each in manuscripts for part in each.segments]
    inputs = [part.stretch.input for part in segments if not part.is_done]
    # The prompt of a short input is nearly all overhead, and is sure to fit.
    overhead = await rewriter.prompt_tokens(".", {"mode": mode})
    likely = forecast(inputs, overhead, expected, rewriter.model, rewriter.notes_model)
    work = f"{counted(len(inputs), 'segment')} to do in {counted(len(manuscripts), 'file')}"
    if done := len(segments) - len(inputs):
        work += f", resuming with {done:,} done"
    say(f"{work}: {likely}.", err=True)
    say(str(expected), err=True)
    if _is_backwards(expected.terms, "\n".join(inputs)[:_SAMPLE]):
        say(
            "The text has the glossary's targets and none of its sources. If its columns are the "
            "wrong way round, import it again with --columns and --replace.",
            err=True,
        )
    return likely


def _is_backwards(terms: Sequence[Term], text: str) -> bool:
    wording = Wording(text)
    if any(wording.has(term.source) for term in terms):
        return False
    return sum(wording.has(term.target) for term in terms if term.target) >= _FEWEST_TELLING_TERMS


def _some(files: Sequence[Path]) -> str:
    named = ", ".join(map(str, files[:_MOST_NAMED]))
    return f"{named} and {len(files) - _MOST_NAMED:,} more" if len(files) > _MOST_NAMED else named
