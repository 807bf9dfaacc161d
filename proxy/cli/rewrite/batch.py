"""Running a rewrite: files side by side, and the segments of each in order."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import click

from proxy.cli.rewrite.checks import Rendition
from proxy.cli.rewrite.expectations import Expectation
from proxy.cli.rewrite.manuscript import Manuscript, Part
from proxy.cli.rewrite.rewriter import Rewriter
from proxy.cli.terminal import say
from proxy.core.errors import ProxyError
from proxy.sources.anchors.notes import ending_of, opening_of
from proxy.sources.anchors.progress import Progress, Run, Segment

_ERASE_LINE = "\r\x1b[K"


@dataclass(slots=True)
class Batch:
    """The work on some files under one task."""

    rewriter: Rewriter
    expected: Expectation
    retries: int
    progress: Progress
    run: Run
    """That of every file, but for its session."""
    _warned: set[str] = field(default_factory=set)
    _failure: Exception | None = None

    async def rewrite(self, manuscripts: Sequence[Manuscript], jobs: int) -> None:
        """After an error, the calls in flight are still saved, since they are paid for."""
        total = sum(not part.is_done for each in manuscripts for part in each.segments)
        waiting, done = iter(manuscripts), 0
        is_live = sys.stderr.isatty()
        with click.progressbar(
            length=total, label="Segments", show_pos=True, file=sys.stderr, hidden=not is_live
        ) as bar:

            def advance() -> None:
                nonlocal done
                done += 1
                bar.update(1)
                # A log gets a line for each tenth of the work.
                if not is_live and 10 * done // total > 10 * (done - 1) // total:
                    say(f"Segments: {done:,} of {total:,}", err=True)

            await asyncio.gather(*(self._work(waiting, advance) for _ in range(jobs)))
        if self._failure:
            raise self._failure

    async def _work(self, waiting: Iterator[Manuscript], advance: Callable[[], None]) -> None:
        try:
            for manuscript in waiting:
                await self._rewrite_file(manuscript, advance)
        except (ProxyError, OSError) as error:
            self._failure = self._failure or error

    async def _rewrite_file(self, manuscript: Manuscript, advance: Callable[[], None]) -> None:
        if self._failure:
            return
        manuscript.begin()
        await asyncio.to_thread(self._store_state, manuscript)
        segments = manuscript.segments
        for number, part in enumerate(segments, 1):
            if part.is_done:
                continue
            if self._failure:
                return
            try:
                await self._rewrite_segment(manuscript, part, f"{number}/{len(segments)}")
            except ProxyError as error:
                raise ProxyError(
                    f"{manuscript.source}: Segment {number} of {len(segments)}: {error} Run the "
                    "command again to go on from here, with another --model if need be."
                ) from None
            advance()
        await asyncio.to_thread(self._store_state, manuscript)
        manuscript.write()
        _report(manuscript)

    async def _rewrite_segment(self, manuscript: Manuscript, part: Part, number: str) -> None:
        context = {"mode": self.run.mode, "session": manuscript.session, "segment": number}
        last = part.rendition
        for _ in range(1 + self.retries):
            reasons = last.flags if last and last.output else ()
            last, warnings = await self.rewriter.rewrite(
                part.stretch, self.expected, reasons, context
            )
            if part.rendition is None or _demerit(last) <= _demerit(part.rendition):
                manuscript.save(part, last)
            for warning in set(warnings) - self._warned:
                _tell(f"{manuscript.source}, segment {number}: {warning}", err=True)
            self._warned.update(warnings)
            if not last.flags or last.flags[0].kind == "rejected":
                break

    def _store_state(self, manuscript: Manuscript) -> None:
        """Make the task's state and report agree with the file, whose numbering may have moved."""
        run = self.run._replace(session=manuscript.session)
        stored = {segment.record: segment for segment in self.progress.segments(run)}
        segments = {}
        for number, part in enumerate(manuscript.segments, 1):
            if not (rendition := part.rendition):
                continue
            record, output = rendition.record, rendition.output
            if not rendition.is_usable:
                segments[number] = Segment(record, "", "", rendition.flags)
            elif record and record in stored and stored[record].ending:
                segments[number] = stored[record]
            else:
                segments[number] = Segment(
                    record, opening_of(output), ending_of(output), rendition.flags
                )
        self.progress.restart(run, segments)


def _demerit(rendition: Rendition) -> tuple[bool, int]:
    """Of two that cannot be used, the later is kept, so that its reason is current."""
    return (False, len(rendition.flags)) if rendition.is_usable else (True, 0)


def _report(manuscript: Manuscript) -> None:
    segments = manuscript.segments
    flagged = [
        (part, part.rendition) for part in segments if part.rendition and part.rendition.flags
    ]
    for part, rendition in flagged:
        kept = "the output" if rendition.is_usable else "the source text"
        faults = "; ".join(f"{flag} [{flag.check}]" for flag in rendition.flags)
        _tell(f"{manuscript.source}:{manuscript.line_of(part)}: kept {kept}. The answer {faults}")
    _tell(f"Wrote {manuscript.target}. Segments: {len(segments):,}, flagged: {len(flagged):,}.")


def _tell(text: str, *, err: bool = False) -> None:
    if sys.stderr.isatty():
        click.echo(_ERASE_LINE, nl=False, err=True)
    say(text, err=err)
