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
from proxy.archive.retention import prune
from proxy.core.errors import StoreUnavailable
from proxy.server import metrics
from proxy.server.access import Access
from proxy.settings import Settings
from proxy.sources.memory.past.store import PastStore
from proxy.stores.reserve import set_aside

_log = structlog.get_logger()
_PRUNING_PERIOD = 3600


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
    """One worker an hour prunes, in a process of its own so that its requests do not slow down."""
    turns = app.storage.disposable(SERVER_STORE)
    if not await asyncio.to_thread(
        turns.add, f"prune/{app.settings.archive}", b"", _PRUNING_PERIOD
    ):
        return
    spawn = multiprocessing.get_context("spawn")
    pruner = spawn.Process(target=_prune, args=(app.settings,), daemon=True)
    await asyncio.to_thread(pruner.start)
    try:
        while pruner.is_alive():  # noqa: ASYNC110 (it may run for minutes: no thread is tied up)
            await asyncio.sleep(0.5)
    finally:
        # Pruning can stop at any point and leave the archive sound.
        pruner.terminate()


def _prune(settings: Settings) -> None:
    configure_logs(style=settings.log_format)
    try:
        with Storage(settings) as storage, storage.database.upkeep():
            pruned = prune(storage.database, settings.archive)
            storage.database.compact()
        _log.info("pruned", records=pruned.records, texts=pruned.texts)
    except StoreUnavailable as error:
        _log.error("pruning failed", error=str(error))
