"""Writes records from one thread, so that the event loop never waits for the disk."""

import asyncio
import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import structlog

from proxy.archive import rows
from proxy.archive.erasures import erased_since
from proxy.archive.interruptions import PULSE, vouch_for
from proxy.archive.record import Outcome, Prompt, Record
from proxy.core.body import Body
from proxy.core.errors import StoreUnavailable
from proxy.core.redaction import Credential, without_credentials
from proxy.stores.database import Connection, Database, Rejected
from proxy.stores.deadline import DEADLINE

_log = structlog.get_logger()
_MOST_WAITING = 10_000
_OUTCOME_DELAY = 0.05


@dataclass(slots=True)
class PendingRecord:
    """A record on its way into the archive."""

    record: Record
    prompt: Prompt | None
    credentials: Sequence[Credential] = ()
    """To be masked in all of its bodies."""
    asked_at: float | None = None
    """When the request that it was made for came in, if that is another one."""
    translated: Body | None = None
    committed: asyncio.Future[None] | None = None
    seq: int | None = None
    outcome: Outcome | None = None


class ArchiveWriter:
    """The archive's one writer in a process.

    Requests that arrive together share one commit. Outcomes, which nobody waits for, are gathered
    for longer. While the store is away, new requests are refused and earlier outcomes wait.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._opening: queue.SimpleQueue[PendingRecord | None] = queue.SimpleQueue()
        self._closing: deque[PendingRecord] = deque(maxlen=_MOST_WAITING)
        self._outcomes_are_due = self._stopping = False

        # The event loop's own.
        self._flush: asyncio.TimerHandle | None = None
        self._deadlines: deque[tuple[float, PendingRecord]] = deque()

        # The thread's own.
        self._running: dict[int, Record] = {}
        self._next_pulse = 0.0

        self._thread = threading.Thread(target=self._work, name="archive", daemon=True)
        self._thread.start()

    def open(self, entry: PendingRecord) -> asyncio.Future[None]:
        """Commit a prompt. The result raises `StoreUnavailable` if that fails."""
        loop = asyncio.get_running_loop()
        entry.committed = loop.create_future()
        if self._opening.qsize() >= _MOST_WAITING:
            _resolve([entry], "the archive is too far behind.")
            return entry.committed
        if not self._deadlines:
            loop.call_later(_OUTCOME_DELAY, self._enforce_deadlines)
        self._deadlines.append((time.monotonic() + DEADLINE, entry))
        self._opening.put(entry)
        return entry.committed

    def close(self, entry: PendingRecord, outcome: Outcome) -> None:
        """Add the outcome, soon. An entry that was never opened is written whole."""
        entry.outcome = outcome
        self._closing.append(entry)
        if self._flush is None:
            self._flush = asyncio.get_running_loop().call_later(_OUTCOME_DELAY, self._wake)

    def stop(self) -> None:
        """Write what is waiting, and end the thread."""
        self._stopping = True
        self._opening.put(None)
        self._thread.join(3 * DEADLINE)

    def _wake(self) -> None:
        self._flush = None
        if self._closing:
            self._outcomes_are_due = True
            self._opening.put(None)

    def _enforce_deadlines(self) -> None:
        """Refuse the requests that have waited too long. One timer is cheaper than one each."""
        now = time.monotonic()
        while self._deadlines:
            deadline, entry = self._deadlines[0]
            if entry.committed and not entry.committed.done():
                if deadline > now:
                    asyncio.get_running_loop().call_later(_OUTCOME_DELAY, self._enforce_deadlines)
                    return
                entry.prompt = None
                _resolve([entry], f"{self._database.name} is locked or does not answer.")
            self._deadlines.popleft()

    def _work(self) -> None:
        while True:
            waiting = []
            try:
                busy = self._running or self._closing
                waiting.append(self._opening.get(timeout=PULSE if busy else None))
            except queue.Empty:
                self._outcomes_are_due = True
            last_round = self._stopping
            # Outcomes are taken first, so that each one's opening is in this batch or an earlier.
            closing = self._take_outcomes() if self._outcomes_are_due or last_round else []
            waiting += [self._opening.get() for _ in range(self._opening.qsize())]
            self._commit([entry for entry in waiting if entry], closing)
            if last_round:
                return

    def _take_outcomes(self) -> list[PendingRecord]:
        self._outcomes_are_due = False
        return [self._closing.popleft() for _ in range(len(self._closing))]

    def _commit(self, opening: Sequence[PendingRecord], closing: Sequence[PendingRecord]) -> None:
        failure = None
        try:
            self._write(opening, closing)
        except Exception as error:
            is_outage = isinstance(error, StoreUnavailable) and not isinstance(error, Rejected)
            if not is_outage and len(opening) + len(closing) > 1:
                # One entry is at fault, and must not take the others with it.
                for entry in opening:
                    self._commit([entry], [])
                for entry in closing:
                    self._commit([], [entry])
                return
            failure = str(error) if isinstance(error, StoreUnavailable) else type(error).__name__
            _log.error("archive write failed", error=failure)
            self._keep_for_later(closing, is_outage)
        for entry in (*opening, *closing):
            entry.prompt = None
        if opening and opening[0].committed:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                opening[0].committed.get_loop().call_soon_threadsafe(_resolve, opening, failure)

    def _write(self, opening: Sequence[PendingRecord], closing: Sequence[PendingRecord]) -> None:
        overdue = self._overdue()
        if not (opening or closing or overdue):
            return
        new = [*opening, *(entry for entry in closing if entry.committed is None)]
        try:
            with self._database.writing() as connection:
                vouch_for(connection, overdue)
                for entry in new:
                    entry.seq = _insert(connection, entry)
                for entry in closing:
                    _complete(connection, entry)
        except Exception:
            for entry in new:
                entry.seq = None
            raise
        for entry in opening:
            self._running[entry.seq or 0] = entry.record
        for entry in closing:
            self._running.pop(entry.seq or 0, None)

    def _overdue(self) -> list[int]:
        """Once a pulse, the open records that are due a sign of life."""
        if (now := time.monotonic()) < self._next_pulse:
            return []
        self._next_pulse, since = now + PULSE, time.time() - PULSE
        if len(self._closing) == _MOST_WAITING:
            # Outcomes are being lost, and their records would look alive for ever.
            self._running = {s: r for s, r in self._running.items() if r.state == "open"}
        return [seq for seq, record in self._running.items() if record.created < since]

    def _keep_for_later(self, closing: Sequence[PendingRecord], is_outage: bool) -> None:
        """An outcome that the store rejects gets one more try, as figures alone."""
        for entry in closing:
            if entry.committed and entry.seq is None:
                continue
            if is_outage or entry.outcome:
                entry.outcome = entry.outcome if is_outage else None
                self._closing.append(entry)
            else:
                self._running.pop(entry.seq or 0, None)


def _insert(connection: Connection, entry: PendingRecord) -> int:
    record, prompt = entry.record, entry.prompt
    if erased_since(connection, record.tenant, record.user, entry.asked_at or record.created):
        # The request is still counted, but nothing says whose it was.
        record.user = record.session = record.task = ""
        prompt = None
    if prompt and entry.credentials:
        prompt = prompt.without(entry.credentials)
    return rows.insert(connection, record, prompt)


def _complete(connection: Connection, entry: PendingRecord) -> None:
    if entry.seq is None:
        return
    outcome, translated = entry.outcome, entry.translated
    if outcome and entry.credentials:
        body = without_credentials(Body.whole(outcome.body), entry.credentials)
        outcome = msgspec.structs.replace(outcome, body=body.data)
        translated = translated and without_credentials(translated, entry.credentials)
    if outcome and translated:
        rows.attach_translation(connection, entry.seq, entry.record, translated)
    rows.complete(connection, entry.seq, entry.record, outcome)


def _resolve(entries: Sequence[PendingRecord], failure: str | None) -> None:
    for entry in entries:
        if entry.committed is None or entry.committed.done():
            continue
        if failure:
            message = f"The request was not sent, because it could not be archived: {failure}"
            entry.committed.set_exception(StoreUnavailable(message))
        else:
            entry.committed.set_result(None)
