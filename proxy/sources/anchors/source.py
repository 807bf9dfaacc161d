"""The `anchor` source: what a segment is told of its task, and what is kept of its output."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

from proxy.core.answer import Answer
from proxy.core.errors import BadRequest
from proxy.core.material import Material
from proxy.core.protocols import RequestContext
from proxy.sources.anchors.anchor import Anchor, Term
from proxy.sources.anchors.notes import ending_of, opening_of, take_notes
from proxy.sources.anchors.options import AnchorOptions
from proxy.sources.anchors.progress import Run, Segment
from proxy.sources.anchors.store import AnchorStore
from proxy.sources.anchors.wording import Wording, flags, key_of, settled, used_in
from proxy.stores.deadline import in_time

_SEGMENT = re.compile(r"0*([1-9]\d{0,7})(?: */ *0*([1-9]\d{0,7}))?", re.ASCII)
_OTHER_TERMS = 40


class AnchorSource:
    def __init__(self, store: AnchorStore, options: AnchorOptions) -> None:
        self._store = store
        self._options = options

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        if not context.scope.task:
            context.warn("there is no anchor without an X-Context-Task header")
            return ()
        return await in_time(self._gather, context)

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        if not (context.scope.task and answer.whole) or answer.calls:
            return
        # Saved at once, since a client may hang up while the notes are being taken.
        output = answer.said
        await context.store("the segment", partial(self._record, context, output))
        notes = self._options.notes and await take_notes(context, output, self._options.notes_model)
        if notes:
            await context.store(
                "the segment's notes", partial(self._record, context, output, *notes)
            )

    def _gather(self, context: RequestContext) -> list[Material]:
        run, (given, total) = _run(context), _numbering(context)
        current = self._store.current(run.tenant, run.task)
        number, earlier = self._store.progress.position(run, _input(context), given)
        earlier = [(n, segment) for n, segment in earlier if segment.ending]
        glossary = current.layers.style.glossary
        terms = [*glossary, *self._store.progress.learned(run)]
        used = used_in(context.conversation.input_text, terms)
        listed = {key_of(term.source) for term in used}
        others = islice((t for t in glossary if key_of(t.source) not in listed), _OTHER_TERMS)

        progress = []
        if earlier or given:
            progress = [f"The text below is segment {number}{f' of {total}' if total else ''}."]
        progress += [f"Segment {n} ended: {segment.ending}" for n, segment in earlier[-1:]]
        layers = _fixed_sections(current.layers)
        layers |= {"glossary": map(_entry, used), "terms": map(_entry, settled(others))}
        state: dict[str, Iterable[str]] = {
            "summaries": [f"Segment {n}: {segment.summary}" for n, segment in earlier],
            "progress": progress,
        }
        versions = {f"version {current.version}": layers, f"segment {number}": state}
        return [
            Material("anchor", name, text, version)
            for version, sections in versions.items()
            for name, lines in sections.items()
            if (text := "\n".join(filter(None, lines)))
        ]

    def _record(
        self, context: RequestContext, output: str, summary: str = "", chosen: Sequence[Term] = ()
    ) -> None:
        run, progress = _run(context), self._store.progress
        anchor = self._store.current(run.tenant, run.task).layers
        if chosen:
            banned = anchor.rules.banned
            progress.learn(run, [t for t in chosen if not any(map(Wording(t.target).has, banned))])
        # Read afresh, so that losing a race for a term to a parallel worker is flagged.
        terms = [*anchor.style.glossary, *progress.learned(run)]
        found = flags(context.conversation.input_text, output, anchor.rules.banned, terms)
        summary = summary or opening_of(output)
        segment = Segment(context.id, summary, ending_of(output), tuple(found))
        number = progress.advance(run, _input(context), _numbering(context)[0], segment)
        context.note("anchor", {"segment": number, "flags": found})


def _entry(term: Term) -> str:
    """A bare term would read as an order to leave it untranslated."""
    return str(term) if term.target else f"{term}: choose a rendering"


def _run(context: RequestContext) -> Run:
    scope = context.scope
    return Run(scope.tenant, scope.task, scope.user, scope.session, context.mode_id)


def _input(context: RequestContext) -> str:
    """Names the segment. History counts, since a chat may say "go on" again and again."""
    conversation = context.conversation
    return conversation.fingerprint(conversation.question + 1, conversation.lead).hex()


def _numbering(context: RequestContext) -> tuple[int | None, str | None]:
    """The caller's own number for the segment, and how many there are."""
    if not (value := context.header("x-context-segment")):
        return None, None
    if not (found := _SEGMENT.fullmatch(value)):
        raise BadRequest(
            f"X-Context-Segment: expected a number from 1, such as 3 or 3/40, not {value[:40]!r}."
        )
    return int(found[1]), found[2]


def _fixed_sections(anchor: Anchor) -> dict[str, Iterable[str]]:
    """The lines of each, the least dispensable first."""
    rules, style = anchor.rules, anchor.style
    banned = ", ".join(rules.banned)
    return {
        "rules": [
            rules.task,
            rules.format and f"Output format: {rules.format}",
            banned and f"Never use these words: {banned}",
        ],
        "style": [
            style.digest,
            *(f"- {preference}" for preference in style.structure),
            *(f"Sample: {' '.join(sample.split())}" for sample in style.samples),
        ],
    }
