"""The ASGI application."""

import asyncio
import contextlib
import gc
import importlib
import pkgutil
from collections.abc import AsyncIterator

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from proxy.app.wiring import open_app
from proxy.server import routes
from proxy.server.gateway import API_PATH, Gateway
from proxy.server.operations import operating
from proxy.server.reloading import reloading
from proxy.server.site import ERROR_HANDLERS
from proxy.settings import Settings


class Application:
    """Model calls go straight to the gateway. FastAPI serves everything else."""

    _gateway: Gateway

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._site = FastAPI(
            lifespan=self._lifespan,
            openapi_url=None,
            max_body_size=settings.max_body_bytes,
            exception_handlers=ERROR_HANDLERS,
        )
        for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
            self._site.include_router(importlib.import_module(module.name).router)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (url := API_PATH.match(scope["raw_path"].decode("latin-1"))):
            await self._gateway.serve(url, scope, receive, send)
        else:
            await self._site(scope, receive, send)

    @contextlib.asynccontextmanager
    async def _lifespan(self, site: FastAPI) -> AsyncIterator[None]:
        async with open_app(self._settings) as app, operating(app) as access, reloading(app):
            site.state.app, site.state.access = app, access
            self._gateway = Gateway(app, access)
            # The model table and the usual vocabulary load now, not under the first request.
            await asyncio.to_thread(lambda: app.exchange.model_named("gpt-5").tokenizer.count(""))
            # What exists by now lives for ever, so the collector need not visit it again.
            gc.freeze()
            yield
