"""A record as text for a person to read."""

from collections.abc import Iterator

from proxy.archive.record import Outcome, Prompt, Record
from proxy.cli.terminal import local_time
from proxy.core.conversation import Conversation
from proxy.core.plan import Decision
from proxy.core.transcript import full_text
from proxy.review.case import answer_text, conversation_in, remarks_on


def readable(record: Record, prompt: Prompt, outcome: Outcome) -> str:
    sections = {
        "": _facts(record, prompt, outcome),
        "Plan": map(_decision, prompt.plan),
        "Prompt sent" if prompt.sent else "Request (nothing was sent)": message_lines(
            conversation_in(record, (prompt.sent or prompt.received).data)
        ),
        "Answer": [answer_text(record, outcome)],
    }
    texts = {title: "\n".join(lines).strip("\n") for title, lines in sections.items()}
    return "\n\n".join(
        f"== {title} ==\n{text}" if title else text for title, text in texts.items() if text
    )


def _facts(record: Record, prompt: Prompt, outcome: Outcome) -> Iterator[str]:
    usage = ""
    if record.input_tokens is not None:
        usage = f"{record.input_tokens:,} in ({record.cache_read_tokens or 0:,} cached), "
        usage += f"{record.output_tokens or 0:,} out, by the provider's count"
    notes = dict(outcome.notes)
    observed = notes.pop("observed_tokens", None)
    facts = {
        "Record": record.id,
        "Time": local_time(record.created),
        "Made for": record.parent and f"{record.origin} of {record.parent}",
        "Mode": record.mode,
        "Model": f"{record.model} at {record.upstream}",
        "User": record.user,
        "Session": record.session,
        "Task": record.task,
        "Tokens": f"{record.tokens_received:,} received, {record.tokens_sent:,} sent",
        "Observed": observed and f"sent untouched; the plan would have sent {observed:,} tokens",
        "Usage": usage,
        "Cache": record.cache,
        "Outcome": record.state + (f", status {record.status}" if record.status else ""),
        "Took": record.total_ms and f"{record.total_ms:,.0f} ms",
    }
    named = [*facts.items(), *(("Warning", text) for text in remarks_on(prompt, outcome))]
    named += [("Note", f"{name}: {value}") for name, value in notes.items()]
    return (f"{name:9}{value}" for name, value in named if value)


def _decision(decision: Decision) -> str:
    if decision.is_note:
        return f"{'note':8}{decision.reason}"
    first, last = decision.start + 1, decision.stop
    subject = decision.section or (f"#{first}" if first == last else f"#{first}-{last}")
    return f"{decision.action:8}{subject:12}{decision.tokens:>8,} tokens  {decision.reason}"


def message_lines(conversation: Conversation) -> Iterator[str]:
    for message in conversation.messages:
        yield f"\n[{' '.join(filter(None, (message.role, message.name, message.call_id)))}]"
        yield full_text(message)
