"""Turns a job into its archive record and its log line."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog

from proxy.archive.record import MEANINGFUL_HEADERS, Inputs, Outcome, Prompt, Record
from proxy.archive.threads import moving_tokens, thread_of
from proxy.archive.writer import ArchiveWriter, PendingRecord
from proxy.core.errors import BadRequest, ProxyError, StoreUnavailable
from proxy.exchange.job import Job
from proxy.upstream.headers import credentials_in

_log = structlog.get_logger()
_QUESTION_LENGTH = 200
_OPT_OUT = "x-context-archive"
# Shorter ones are stand-ins such as "none" or "ollama", and may be ordinary words of an answer.
_SHORTEST_SECRET = 12


class Recorder:
    def __init__(self, writer: ArchiveWriter, allow_opt_out: bool = False) -> None:
        self._writer = writer
        self._allow_opt_out = allow_opt_out
        self.watchers: list[Callable[[Record], None]] = []
        """Each sees every record as it is closed."""

    async def commit(self, job: Job) -> None:
        """Archive the prompt. Nothing may be sent before this returns."""
        job.planning_ms = job.elapsed_ms
        job.entry = _entry(job)
        await self._writer.open(job.entry)

    async def was_erased(self, job: Job) -> bool:
        return bool(job.entry and await asyncio.to_thread(self._writer.was_erased, job.entry))

    @contextmanager
    def recording(self, job: Job) -> Iterator[None]:
        """However the job ends, its record says so."""
        if _OPT_OUT in job.inbound.headers:
            self._check_opt_out(job.inbound.headers[_OPT_OUT])
        error = ""
        try:
            yield
        except ProxyError as failure:
            error = str(failure)
            job.status = job.status or failure.status
            if job.state == "open":
                job.state = "failed" if job.entry and job.entry.seq else "refused"
            if not isinstance(failure, StoreUnavailable):
                failure.headers |= job.response_headers()
            raise
        except asyncio.CancelledError as cancelled:
            if job.state == "open":
                # Only the server, when it stops, gives a reason.
                job.state = "interrupted" if cancelled.args else "abandoned"
            raise
        except Exception as failure:
            error, job.state, job.status = repr(failure), "failed", job.status or 500
            raise
        finally:
            self.close(job, error)

    def close(self, job: Job, error: str = "") -> None:
        entry = job.entry or _entry(job)
        record, answer = entry.record, job.answer
        record.state, record.status, record.cache = job.state, job.status, job.cache
        record.planning_ms, record.first_byte_ms = job.planning_ms, job.first_byte_ms
        record.total_ms = job.elapsed_ms
        if answer and (usage := answer.usage) and job.sent:
            record.input_tokens, record.output_tokens = _sane(usage.input), _sane(usage.output)
            record.cache_read_tokens = _sane(usage.cache_read)
            record.cache_write_tokens = _sane(usage.cache_write)
        self._writer.close(entry, _outcome(job, error))
        for watcher in self.watchers:
            watcher(record)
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
        )

    def _check_opt_out(self, value: str) -> None:
        """Refusing, with no record, is better than keeping text that a caller meant to hide."""
        if value.strip().lower().replace("_", "-") != "no-text":
            raise BadRequest(f"X-Context-Archive: expected `no-text`, not {value[:40]!r}.")
        if not self._allow_opt_out:
            raise BadRequest(
                "X-Context-Archive: this proxy archives every request, so this one was not sent. "
                "Its operator can set archive.allow_opt_out."
            )


def _sane(count: int) -> int | None:
    """An upstream can claim anything, and a column cannot hold it."""
    return count if 0 <= count < 2**31 else None


def _entry(job: Job) -> PendingRecord:
    scope, headers = job.scope, job.inbound.headers
    is_rewritten = job.sent is not job.request.body
    record = Record(
        id=job.id,
        created=job.created,
        tenant=scope.tenant,
        user=scope.user,
        session=scope.session,
        task=scope.task,
        dialect=job.inbound.dialect.name,
        mode=job.selection.label,
        model=job.model.name[:200],
        upstream=job.route.address,
        origin=job.origin,
        parent=job.parent,
        tokens_received=job.conversation.tokens,
        tokens_sent=job.tokens_sent,
        thread=thread_of(job.conversation),
        tokens_moving=moving_tokens(job.plan) if job.plan and is_rewritten else 0,
        planning_ms=job.planning_ms,
        total_ms=job.planning_ms,
    )
    if _OPT_OUT in headers:
        return PendingRecord(record, None)
    inputs = Inputs(
        job.selection.mode.as_json,
        job.budget,
        job.turns,
        job.model.window,
        job.model.tokenizer.name,
        {name: headers[name] for name in MEANINGFUL_HEADERS if name in headers},
    )
    question = job.conversation.question_text[:_QUESTION_LENGTH]
    plan = job.plan.decisions if job.plan else ()
    received = job.request.body
    prompt = Prompt(question, received, job.sent, plan, inputs, job.materials, job.translated)
    return PendingRecord(record, prompt)


def _outcome(job: Job, error: str) -> Outcome:
    answer = job.answer
    text, body = (answer.text, answer.body) if answer else ("", b"")
    error = error or (answer.error if answer else "")
    # Some upstreams quote a key that they reject.
    for secret in (*credentials_in(job.inbound.headers, job.inbound.query), job.route.key):
        if secret and (error or len(secret) >= _SHORTEST_SECRET):
            text, error = text.replace(secret, "[redacted]"), error.replace(secret, "[redacted]")
            body = body.replace(secret.encode(), b"[redacted]")
    return Outcome(text, error, tuple(job.warnings), dict(job.notes), body)
