"""A record as one line of JSON."""

import msgspec

from proxy.archive.record import Outcome, Prompt, Record


def export_line(record: Record, prompt: Prompt | None, outcome: Outcome) -> bytes:
    """Bodies are embedded as they were written, so numbers, escapes and key order survive."""
    row = {
        **msgspec.structs.asdict(record),
        "received": prompt and _embedded(prompt.received.data),
        "sent": prompt and prompt.sent and _embedded(prompt.sent.data),
        "plan": prompt and prompt.plan,
        "inputs": prompt and prompt.inputs,
        "materials": prompt and prompt.materials,
        "answer": outcome.answer,
        "error": outcome.error,
        "warnings": outcome.warnings,
        "notes": outcome.notes,
        "response": _response(outcome.body),
    }
    return msgspec.json.encode(row) + b"\n"


def _embedded(document: bytes) -> msgspec.Raw:
    # In valid JSON a line break can only be spacing.
    return msgspec.Raw(document.replace(b"\n", b" ").replace(b"\r", b" "))


def _response(body: bytes) -> object:
    """An upstream's error page need not be JSON."""
    try:
        return msgspec.json.decode(body) if body else None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return body.decode(errors="replace")
