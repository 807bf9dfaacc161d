"""A record as text for a person to read."""

import textwrap
from collections.abc import Iterator, Sequence

from proxy.archive.record import Outcome, Prompt, Record
from proxy.cli.terminal import local_time
from proxy.core.conversation import Conversation
from proxy.core.model import ECHO
from proxy.core.plan import Decision
from proxy.core.protocols import Request
from proxy.review.case import Case, remarks_on, said_in
from proxy.review.ending import Ending
from proxy.review.listing import Listing, definitions
from proxy.review.view import CacheHit


def readable(
    record: Record, prompt: Prompt | None, outcome: Outcome, hit: CacheHit | None = None
) -> str:
    if prompt is None:
        return "\n".join([*_facts(record, outcome, ()), "\nThe archive does not hold its text."])
    case = Case(record, prompt, outcome)
    request, conversation = case.sent_request, case.sent or case.received
    sections = {
        "": _facts(record, outcome, remarks_on(prompt, outcome)),
        "Matched in the cache": _matched(hit) if hit else (),
        "Plan": map(_decision, prompt.plan),
        "Before the messages": (
            f"{each.field}: {each.name}  {each.description}".rstrip()
            for each in definitions(request)
        ),
        "Prompt sent" if prompt.sent else "Request (nothing was sent)": message_lines(
            request, conversation
        ),
        "Answer": [said_in(record, outcome)],
    }
    texts = {title: "\n".join(lines).strip("\n") for title, lines in sections.items()}
    return "\n\n".join(
        f"== {title} ==\n{text}" if title else text for title, text in texts.items() if text
    )


def _facts(record: Record, outcome: Outcome, warnings: Sequence[str]) -> Iterator[str]:
    notes = dict(outcome.notes)
    observed, ending = notes.pop("observed_tokens", None), Ending.of(record, outcome)
    notes.pop("cache", None)
    facts = {
        "Record": record.id,
        "Time": local_time(record.created),
        "Made for": record.parent and f"{record.origin} of {record.parent}",
        "Mode": record.mode,
        "Model": f"{ECHO}, built in"
        if record.model == ECHO
        else f"{record.model} at {record.upstream}",
        "User": record.user,
        "Session": record.session,
        "Task": record.task,
        "Tokens": f"{record.tokens_received:,} received, {record.tokens_sent:,} sent",
        "Observed": observed and f"sent untouched; the plan would have sent {observed:,} tokens",
        "Usage": record.input_tokens is not None and _usage(record),
        "Cache": record.cache,
        "Outcome": record.state + (f", status {record.status}" if record.status else ""),
        "": ending.tone != "good" and str(ending),
        "Took": record.total_ms and f"{record.total_ms:,.0f} ms",
    }
    named = [*facts.items(), *(("Warning", text) for text in warnings)]
    named += [("Note", f"{name}: {value}") for name, value in notes.items()]
    return (f"{name:9}{value}" for name, value in named if value)


def _usage(record: Record) -> str:
    counts = {"cached": record.cache_read_tokens, "written": record.cache_write_tokens or None}
    cache = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count is not None)
    tokens_in = f"{record.input_tokens:,} in" + (f" ({cache})" if cache else "")
    return f"{tokens_in}, {record.output_tokens or 0:,} out, by the provider's count"


def _matched(hit: CacheHit) -> Iterator[str]:
    yield f"By the {hit.tier} tier" + (f", at {hit.score:.2f}:" if hit.score < 1 else ":")
    for each in hit.questions:
        yield f"{each.id}  {each.question or '(its text is not in the archive)'}"


def _decision(decision: Decision) -> str:
    if decision.is_note:
        return f"{'note':8}{decision.reason}"
    first, last = decision.start + 1, decision.stop
    subject = decision.section or (f"#{first}" if first == last else f"#{first}-{last}")
    return f"{decision.action:8}{subject:12}{decision.tokens:>8,} tokens  {decision.reason}"


def message_lines(request: Request, conversation: Conversation) -> Iterator[str]:
    listed = Listing(request, conversation).messages(whole=True)
    for message, shown in zip(conversation.messages, listed, strict=True):
        heading = " ".join(filter(None, (message.role, message.name, message.call_id)))
        is_named = shown.answers not in ("", message.call_id)
        yield f"\n[{heading}] result of {shown.answers}" if is_named else f"\n[{heading}]"
        for enclosure in shown.enclosures:
            text = "".join(span.text for span in enclosure.spans)
            yield textwrap.indent(f"({enclosure.kind})\n{text}", "| ", lambda line: True)
        yield "".join(span.text for span in shown.spans)
