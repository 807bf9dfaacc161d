"""A record as one line of JSON, and back."""

import re
from collections.abc import Iterator

import msgspec

from proxy.archive.filter import Filter
from proxy.archive.record import Inputs, Outcome, Prompt, Record
from proxy.archive.search.texts import body_text, is_long_enough_for_an_id, own_text
from proxy.core.body import Body
from proxy.core.errors import BadRequest
from proxy.core.material import Material
from proxy.dialects import wire
from proxy.text.literal import Phrase

_NULL = msgspec.Raw(b"null")


class _Texts(msgspec.Struct):
    received: msgspec.Raw
    sent: msgspec.Raw = _NULL
    inputs: Inputs | None = None
    materials: list[Material] | None = None
    answer: str = ""
    error: str = ""
    warnings: list[str] = []
    response: msgspec.Raw = _NULL


def export_line(record: Record, prompt: Prompt | None, outcome: Outcome) -> bytes:
    """Bodies are embedded as they were written, so numbers, escapes and key order survive."""
    row = {
        **record.as_row(),
        "received": prompt and _embedded(prompt.received.data),
        "sent": prompt and prompt.sent and _embedded(prompt.sent.data),
        "translated": prompt and prompt.translated and _embedded(prompt.translated.data),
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
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return body.decode(errors="replace")


def read_export(text: str, name: str, wanted: Filter) -> Iterator[tuple[Record, Prompt, Outcome]]:
    """The wanted records that have their text, less their plans. None of it is to be trusted."""
    if wanted.conversation:
        raise BadRequest("A file does not say which conversation a record is in. Export just one.")
    phrase = Phrase(wanted.search, whole=False) if wanted.search else None
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        data = wire.mend(line.encode())
        try:
            record = msgspec.json.decode(data, type=Record)
            texts = msgspec.json.decode(data, type=_Texts)
            if not re.fullmatch("[0-9a-f]{1,64}", record.id):
                raise ValueError("its id is not one of ours")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise BadRequest(
                f"{name}, line {number}: expected one record a line, "
                f"as `ctxmode export` writes them ({error})."
            ) from None
        found = wanted.admits(record) and (not phrase or _holds(record, texts, phrase))
        found = found and (bool(texts.warnings) or not wanted.warned)
        if found and texts.inputs and texts.received != _NULL:
            sent = None if texts.sent == _NULL else Body.whole(bytes(texts.sent))
            received = Body.whole(bytes(texts.received))
            prompt = Prompt("", received, sent, (), texts.inputs, texts.materials or ())
            yield record, prompt, Outcome(texts.answer, texts.error, body=bytes(texts.response))


def _holds(record: Record, texts: _Texts, phrase: Phrase) -> bool:
    with_ids = is_long_enough_for_an_id(phrase)
    searched = [body_text(bytes(body), with_ids) for body in (texts.received, texts.sent)]
    searched.append(own_text(record, (texts.answer, texts.error), bytes(texts.response), with_ids))
    return any(map(phrase.is_in, searched))
