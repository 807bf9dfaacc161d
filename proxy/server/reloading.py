"""Picks up changes to the config file."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

import structlog

from proxy.app.modes import RELOADED
from proxy.app.wiring import App
from proxy.core.errors import ConfigError
from proxy.settings import load_settings

_log = structlog.get_logger()
_INTERVAL = 0.25


@contextlib.asynccontextmanager
async def reloading(app: App) -> AsyncIterator[None]:
    file = app.settings.config
    watcher = asyncio.create_task(asyncio.Event().wait() if file is None else _watch(app, file))
    try:
        yield
    finally:
        watcher.cancel()


async def _watch(app: App, file: Path) -> None:
    # The file may have changed since start-up read it, above all if this worker is a replacement.
    seen = loaded = None
    while True:
        await asyncio.sleep(_INTERVAL)
        before, seen = seen, await asyncio.to_thread(_version, file)
        # An editor may be halfway through saving, so the file has to hold still first.
        if seen == before != loaded:
            loaded = seen
            await asyncio.to_thread(_reload, app, file)


def _version(file: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = file.stat()
        return status.st_mtime_ns, status.st_size
    return None


def _reload(app: App, file: Path) -> None:
    try:
        fresh = load_settings(config=file)
        changed = app.settings.model_copy(update={key: getattr(fresh, key) for key in RELOADED})
        if changed == app.settings:
            return
        app.adopt(changed)
    except ConfigError as error:
        _log.error("config not reloaded; the old one stays", error=str(error))
    except Exception:
        _log.exception("config not reloaded; the old one stays")
    else:
        _log.info("config reloaded", sections=", ".join(RELOADED))
