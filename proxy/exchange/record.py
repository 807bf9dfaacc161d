"""Archive: a request's record, from its prompt to its outcome and its log line."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Self

import structlog
from msgspec.structs import replace

from proxy.archive.prefixes import footprint
from proxy.archive.record import MEANINGFUL_HEADERS, Inputs, Outcome, Prompt, Record
from proxy.archive.threads import moving_tokens, thread_of
from proxy.archive.writer import ArchiveWriter, PendingRecord
from proxy.core.answer import Answer
from proxy.core.body import Body
from proxy.core.errors import ProxyError, StoreUnavailable
from proxy.core.redaction import MASK, redact, redact_bytes
from proxy.dialects.credentials import without_secret_parameters
from proxy.exchange.headers import ARCHIVE, CACHE, response_headers
from proxy.exchange.stages import Attempt, Gathered, Parsed, Result, Served, warnings_of
from proxy.upstream.headers import key_place, keys_in, without_key

_log = structlog.get_logger()
_QUESTION_LENGTH = 200


@dataclass(frozen=True, slots=True)
class Recorder:
    """Makes a recording for each request."""

    writer: ArchiveWriter
    watchers: list[Callable[[Record], None]] = field(default_factory=list)
    """Each sees every record as it is closed."""

    def recording(self, parsed: Parsed) -> Recording:
        return Recording(self, Gathered(parsed))


class Recording:
    """The record of one request. It is told of each stage, and says how its block ended."""

    def __init__(self, recorder: Recorder, gathered: Gathered) -> None:
        self._recorder = recorder
        self._gathered = gathered
        self._attempt: Attempt | None = None
        self._pending: PendingRecord | None = None
        self._result = Result()

    def gathered(self, gathered: Gathered) -> None:
        self._gathered = gathered

    async def archive(self, attempt: Attempt) -> None:
        """Commit the prompt. Nothing may be sent before this returns."""
        self._gathered, self._attempt = attempt.gathered, attempt
        self._pending = _pending_record(attempt.gathered, attempt)
        await self._recorder.writer.open(self._pending)

    def warn(self, warning: str) -> None:
        self._gathered.parsed.trace.warn(warning)

    async def translated(self, body: Body) -> None:
        if self._pending:
            self._pending.translated = body

    def progress(self, result: Result) -> None:
        self._result = result

    def supersede(self, result: Result, retry: Parsed) -> None:
        """Close the record of an attempt that was refused. The retry gets one of its own."""
        refused, notes = self._gathered.parsed, retry.trace.notes
        self._result = result
        notes["retried_as"] = retry.id
        self._close()
        del notes["retried_as"]
        notes["retry_of"] = refused.id
        self._attempt, self._pending, self._result = None, None, Result()

    def served(self, error: str = "") -> Served:
        result = self._result
        answer = result.answer if result.answer and not error else Answer(b"", "error", error=error)
        return Served(self._gathered.parsed, self._attempt, result.state, result.status, answer)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, failure: BaseException | None, traceback: TracebackType | None
    ) -> None:
        result, error = self._result, ""
        if isinstance(failure, ProxyError):
            error = str(failure)
            was_sent = self._pending is not None and self._pending.seq is not None
            if result.state == "open":
                result = replace(result, state="failed" if was_sent else "refused")
            result = replace(result, status=result.status or failure.status)
            if not isinstance(failure, StoreUnavailable):
                failure.headers |= response_headers(self._gathered.parsed, self._attempt)
        elif isinstance(failure, asyncio.CancelledError):
            if result.state == "open":
                # Only the server, when it stops, gives a reason.
                result = replace(result, state="interrupted" if failure.args else "abandoned")
        elif failure:
            error = repr(failure)
            result = replace(result, state="failed", status=result.status or 500)
        self._result = result
        self._close(error)

    def _close(self, error: str = "") -> None:
        """Write the outcome, once all that the request had to store is stored or given up."""
        parsed, attempt, result = self._gathered.parsed, self._attempt, self._result
        pending = self._pending or _pending_record(self._gathered, None)
        total_ms, writes = parsed.trace.elapsed_ms, parsed.trace.writes

        def write(_: object = None) -> None:
            _fill_in(pending.record, parsed, attempt, result, total_ms)
            for task, what in writes.items():
                if task.cancelled() or task.exception():
                    pending.record.state = "unsaved"
                    parsed.trace.warn(f"the database did not take {what}")
            outcome = _outcome(parsed, attempt, result.answer, error)
            self._recorder.writer.close(pending, outcome)
            for watcher in self._recorder.watchers:
                watcher(pending.record)
            _log_line(pending.record, outcome.warnings)

        if all(task.done() for task in writes):
            write()
        else:
            asyncio.gather(*writes, return_exceptions=True).add_done_callback(write)


def _pending_record(gathered: Gathered, attempt: Attempt | None) -> PendingRecord:
    parsed = gathered.parsed
    scope, trace = parsed.scope, parsed.trace
    planning_ms = trace.elapsed_ms if attempt else None
    is_side_call = parsed.origin not in ("request", "replay")
    rewrite = (attempt.plan, attempt.body) if attempt and attempt.is_rewritten else None
    record = Record(
        id=parsed.id,
        created=time.time() if is_side_call else trace.asked_at,
        tenant=scope.tenant,
        user=scope.user,
        session=scope.session,
        task=scope.task,
        dialect=parsed.dialect.name,
        mode=parsed.selection.label,
        model=parsed.model.name[:200],
        upstream=parsed.route.address,
        origin=parsed.origin,
        parent=parsed.parent,
        tokens_received=parsed.conversation.tokens,
        tokens_sent=attempt.tokens if attempt else 0,
        thread=thread_of(parsed.conversation),
        tokens_moving=moving_tokens(rewrite[0]) if rewrite else 0,
        footprint=footprint(parsed.request, parsed.conversation, parsed.model, rewrite),
        planning_ms=planning_ms,
        total_ms=planning_ms,
    )
    if ARCHIVE in parsed.inbound.headers:
        return PendingRecord(record, None, asked_at=trace.asked_at)
    prompt = Prompt(
        question=parsed.conversation.question_text[:_QUESTION_LENGTH],
        received=parsed.request.body,
        sent=attempt.body if attempt else None,
        plan=attempt.plan.decisions if attempt else (),
        inputs=_inputs(parsed),
        materials=gathered.materials,
    )
    return PendingRecord(record, prompt, parsed.credentials, trace.asked_at)


def _inputs(parsed: Parsed) -> Inputs:
    inbound, model = parsed.inbound, parsed.model
    masked = [credential.path for credential in parsed.credentials]
    query = inbound.query and without_secret_parameters(without_key(inbound.query))
    masked += [f"?{pair.partition('=')[0]}" for pair in query.split("&") if pair.endswith(MASK)]
    is_unlisted = model.guessed or model.prices is None
    return Inputs(
        parsed.selection.mode.as_json,
        parsed.budget,
        parsed.turns,
        model.window,
        model.tokenizer.name,
        {name: inbound.headers[name] for name in MEANINGFUL_HEADERS if name in inbound.headers},
        path_prefix=inbound.path_prefix,
        query=query,
        key_place=key_place(inbound.headers, inbound.query),
        masked=tuple(masked),
        learned=model.learned if parsed.selection.mode.rewrites or is_unlisted else None,
    )


def _fill_in(
    record: Record, parsed: Parsed, attempt: Attempt | None, result: Result, total_ms: float
) -> None:
    record.state, record.status = result.state, result.status
    record.cache = parsed.trace.headers.get(CACHE)
    record.first_byte_ms, record.total_ms = result.first_byte_ms, total_ms
    if attempt and result.answer and (usage := result.answer.usage):
        record.input_tokens, record.output_tokens = _sane(usage.input), _sane(usage.output)
        record.cache_read_tokens = _sane(usage.cache_read)
        record.cache_write_tokens = _sane(usage.cache_write)
        record.cache_long_write_tokens = _sane(usage.cache_long_write)


def _sane(count: int | None) -> int | None:
    """A count that a column can hold. An upstream can claim anything."""
    return count if count is not None and 0 <= count < 2**31 else None


def secrets_of(parsed: Parsed) -> list[str]:
    """What an upstream may quote back, and must not be stored or shown."""
    keys = keys_in(parsed.inbound.headers, parsed.inbound.query)
    in_body = [secret for each in parsed.credentials for secret in each.secrets]
    return [*keys, parsed.route.key, *in_body]


def _outcome(parsed: Parsed, attempt: Attempt | None, answer: Answer | None, error: str) -> Outcome:
    answer, secrets = answer or Answer(b"", "unfinished"), secrets_of(parsed)
    return Outcome(
        redact(answer.text, secrets),
        redact(error or answer.error, secrets),
        warnings_of(parsed, attempt),
        dict(parsed.trace.notes),
        redact_bytes(answer.body, secrets),
    )


def _log_line(record: Record, warnings: Sequence[str]) -> None:
    _log.info(
        record.origin,
        id=record.id,
        mode=record.mode,
        model=record.model,
        status=record.status,
        state=record.state,
        received=record.tokens_received,
        sent=record.tokens_sent,
        ms=record.total_ms,
        **({"warnings": warnings} if warnings else {}),
    )
