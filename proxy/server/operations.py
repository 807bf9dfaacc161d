"""What a serving worker does besides answering requests."""

import contextlib
from collections.abc import AsyncIterator

from proxy.app.wiring import App
from proxy.server.access import Access


@contextlib.asynccontextmanager
async def operating(app: App) -> AsyncIterator[Access]:
    yield Access(app.storage.secret)
