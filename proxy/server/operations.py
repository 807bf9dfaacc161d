"""What a serving worker does besides answering requests."""

import asyncio
import contextlib
import multiprocessing
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import structlog

from proxy.app.logs import configure_logs
from proxy.app.storage import SERVER_STORE, SQLITE_FILE, Storage
from proxy.app.wiring import App
from proxy.archive.erasures import expire_erasures
from proxy.archive.interruptions import mark_interrupted
from proxy.archive.preparing import backlog, prepare
from proxy.archive.retention import prune
from proxy.core.errors import StoreUnavailable
from proxy.server import metrics
from proxy.server.access import Access
from proxy.settings import Settings
from proxy.sources.memory.past.store import PastStore
from proxy.stores.reserve import set_aside

_log = structlog.get_logger()
_PRUNING_PERIOD = 3600
_QUIET_PERIOD = 30
_LARGEST_BACKLOG = 50_000


@contextlib.asynccontextmanager
async def operating(app: App) -> AsyncIterator[Access]:
    access = Access(app.storage)
    app.recorder.watchers.append(metrics.count_record)
    chores = [
        _repeat(1, access.refresh),
        _repeat(2, partial(asyncio.to_thread, mark_interrupted, app.storage.database)),
        _repeat(3600, partial(asyncio.to_thread, expire_erasures, app.storage.database)),
        _repeat(5, partial(asyncio.to_thread, set_aside, app.settings.data_dir / SQLITE_FILE)),
    ]
    chores.append(_repeat(3600, partial(asyncio.to_thread, _expire_turns, app)))
    chores.append(_repeat(_QUIET_PERIOD, _Preparing(app).when_due))
    if app.settings.archive.expires:
        chores.append(_repeat(60, partial(_prune_in_turn, app)))
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield access
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def _repeat(period: float, chore: Callable[[], Awaitable[None]]) -> None:
    """An outage is logged when it starts, not on every round."""
    failing = False
    while True:
        try:
            await chore()
            failing = False
        except Exception as error:
            if not failing:
                _log.error("background work failed", error=str(error))
            failing = True
        await asyncio.sleep(period)


def _expire_turns(app: App) -> None:
    PastStore(app.storage.database).expire(app.settings.memory.keep_days)


async def _prune_in_turn(app: App) -> None:
    await _in_turn(app, f"prune/{app.settings.archive}", _PRUNING_PERIOD, _prune)


class _Preparing:
    """Links and indexes the archive ahead of whoever looks, in a lull if there is one."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._newest: int | None = None

    async def when_due(self) -> None:
        before = self._newest
        self._newest, waiting = await asyncio.to_thread(backlog, self._app.storage.database)
        if waiting and (self._newest == before or waiting > _LARGEST_BACKLOG):
            await _in_turn(self._app, "prepare", 10 * _QUIET_PERIOD, _prepare)


async def _in_turn(app: App, name: str, period: float, job: Callable[[Settings], None]) -> None:
    """One worker a period does a job, in a process apart so that its requests do not slow down."""
    turns = app.storage.disposable(SERVER_STORE)
    if not await asyncio.to_thread(turns.add, name, b"", period):
        return
    process = multiprocessing.get_context("spawn").Process(
        target=job, args=(app.settings,), daemon=True
    )
    await asyncio.to_thread(process.start)
    try:
        while process.is_alive():  # noqa: ASYNC110 (it may run for minutes: no thread is tied up)
            await asyncio.sleep(0.5)
    finally:
        # Each job can stop at any point and leave the archive sound.
        process.terminate()


def _prepare(settings: Settings) -> None:
    configure_logs(style=settings.log_format)
    try:
        with Storage(settings) as storage:
            prepare(storage.database)
    except StoreUnavailable as error:
        _log.error("indexing failed", error=str(error))


def _prune(settings: Settings) -> None:
    configure_logs(style=settings.log_format)
    try:
        with Storage(settings) as storage, storage.database.upkeep():
            pruned = prune(storage.database, settings.archive)
            storage.database.compact()
        _log.info("pruned", records=pruned.records, texts=pruned.texts)
    except StoreUnavailable as error:
        _log.error("pruning failed", error=str(error))
