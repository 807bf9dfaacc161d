"""Writes records from one thread, so that the event loop never waits for the disk."""

import asyncio
import contextlib
import queue
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import structlog

from proxy.archive import pieces
from proxy.archive.record import COLUMNS, Outcome, Prompt, Record
from proxy.core.body import Body
from proxy.core.errors import StoreUnavailable
from proxy.stores.database import Connection, Database, placeholders

_log = structlog.get_logger()
_MOST_WAITING = 10_000
_OUTCOME_DELAY = 0.05
_RETRY_DELAY = 1.0

_NAMES = ", ".join(f'"{name}"' for name in COLUMNS)
_INSERT = f"INSERT INTO records ({_NAMES}) VALUES ({placeholders(len(COLUMNS))}) RETURNING seq"
_FIRST_LATE = COLUMNS.index("state")
_UPDATE = (
    f"UPDATE records SET {', '.join(f'{name} = ?' for name in COLUMNS[_FIRST_LATE:])} WHERE seq = ?"
)


@dataclass(slots=True)
class Entry:
    """A record on its way into the archive."""

    record: Record
    prompt: Prompt | None
    committed: asyncio.Future[None] | None = None
    seq: int | None = None
    outcome: Outcome | None = None


class ArchiveWriter:
    """Requests that arrive together share one commit, and outcomes ride along with the next."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._opening: queue.SimpleQueue[Entry | None] = queue.SimpleQueue()
        self._closing: deque[Entry] = deque(maxlen=_MOST_WAITING)
        self._flush: asyncio.TimerHandle | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="archive", daemon=True)
        self._thread.start()

    def open(self, entry: Entry) -> asyncio.Future[None]:
        """Commit a prompt. The result raises `StoreUnavailable` if that fails."""
        if self._opening.qsize() >= _MOST_WAITING:
            raise StoreUnavailable("The archive is too far behind to take this request.")
        entry.committed = asyncio.get_running_loop().create_future()
        self._opening.put(entry)
        return entry.committed

    def close(self, entry: Entry, outcome: Outcome) -> None:
        """Add the outcome, soon. An entry that was never opened is written whole."""
        entry.outcome = outcome
        self._closing.append(entry)
        if self._flush is None:
            self._flush = asyncio.get_running_loop().call_later(_OUTCOME_DELAY, self._wake)

    def stop(self) -> None:
        """Write what is waiting, and end the thread."""
        self._stopping = True
        self._opening.put(None)
        self._thread.join()

    def _wake(self) -> None:
        self._flush = None
        if self._closing:
            self._opening.put(None)

    def _work(self) -> None:
        failed = False
        while True:
            waiting = []
            with contextlib.suppress(queue.Empty):
                waiting.append(self._opening.get(timeout=_RETRY_DELAY if failed else None))
            last_round = self._stopping
            # Outcomes are taken first, so that each one's opening is in this batch or an earlier.
            closing = [self._closing.popleft() for _ in range(len(self._closing))]
            waiting += [self._opening.get() for _ in range(self._opening.qsize())]
            failed = not self._commit([entry for entry in waiting if entry], closing)
            if last_round:
                return

    def _commit(self, opening: Sequence[Entry], closing: Sequence[Entry]) -> bool:
        if not opening and not closing:
            return True
        unopened = [entry for entry in closing if entry.committed is None]
        new = [*opening, *unopened]
        failure = None
        try:
            with self._database.writing() as connection:
                for entry in new:
                    entry.seq = _insert(connection, entry)
                for entry in closing:
                    _complete(connection, entry)
        except Exception as error:
            _log.error("archive write failed", error=str(error))
            failure = f"The request was not sent, because it could not be archived: {error}"
            for entry in new:
                entry.seq = None
            self._closing.extend(entry for entry in closing if entry.seq is not None)
        for entry in new:
            entry.prompt = None
        if futures := [entry.committed for entry in opening if entry.committed]:
            futures[0].get_loop().call_soon_threadsafe(_resolve, futures, failure)
        return failure is None


def _resolve(futures: Sequence[asyncio.Future[None]], failure: str | None) -> None:
    for future in futures:
        if future.cancelled():
            continue
        if failure:
            future.set_exception(StoreUnavailable(failure))
        else:
            future.set_result(None)


def _insert(connection: Connection, entry: Entry) -> int:
    record, prompt = entry.record, entry.prompt
    seq: int = connection.execute(_INSERT, msgspec.structs.astuple(record)).fetchone()[0]
    if prompt is None:
        return seq
    bodies = [
        prompt.received,
        Body.array(prompt.plan),
        Body.whole(msgspec.json.encode(prompt.inputs)),
        Body.array(prompt.materials),
    ]
    rewritten = [prompt.sent] if prompt.sent and prompt.sent is not prompt.received else []
    received, plan, inputs, materials, *sent = pieces.store(
        connection, record.tenant, bodies + rewritten
    )
    sent_recipe = sent[0] if sent else prompt.sent and received
    connection.execute(
        "INSERT INTO prompts VALUES (?, ?, ?, ?, ?, ?, ?)",
        (seq, prompt.question, received, sent_recipe, plan, inputs, materials),
    )
    return seq


def _complete(connection: Connection, entry: Entry) -> None:
    outcome = entry.outcome
    if entry.seq is None or outcome is None:
        return
    late = msgspec.structs.astuple(entry.record)[_FIRST_LATE:]
    connection.execute(_UPDATE, (*late, entry.seq))
    warnings, notes = map(msgspec.json.encode, (outcome.warnings, outcome.notes))
    # The prompt may have been erased meanwhile, and then its answer must not be kept either.
    connection.execute(
        "INSERT INTO responses SELECT seq, ?, ?, ?, ?, ? FROM prompts WHERE seq = ?",
        (outcome.answer, outcome.error, warnings, notes, outcome.body, entry.seq),
    )
