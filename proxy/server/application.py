"""The ASGI application."""

import contextlib
import gc
import importlib
import pkgutil
from collections.abc import AsyncIterator
from urllib.parse import quote

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from proxy.app.wiring import App, open_app
from proxy.server import routes
from proxy.server.access import Access
from proxy.server.gateway import API_PATH, Gateway
from proxy.server.operations import operating
from proxy.server.reloading import reloading
from proxy.server.site import ERROR_HANDLERS
from proxy.settings import Settings, load_settings


class Application:
    """The proxy as an ASGI application. Model calls go to the gateway, and FastAPI has the rest."""

    def __init__(self, settings: Settings | None = None) -> None:
        """Without settings, they come from the `CTXMODE_*` variables."""
        self._settings = settings = settings or load_settings()
        self._gateway: Gateway | None = None
        self._site = FastAPI(
            lifespan=self._lifespan,
            openapi_url=None,
            max_body_size=settings.max_body_bytes,
            exception_handlers=ERROR_HANDLERS,
        )
        for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
            self._site.include_router(importlib.import_module(module.name).router)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._site(scope, receive, send)
        elif self._gateway is None:
            await self._serve_without_lifespan(scope, receive, send)
        elif url := API_PATH.match(_path_of(scope)):
            await self._gateway.serve(url, scope, receive, send)
        else:
            await self._site(scope, receive, send)

    async def _serve_without_lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Some test clients start nothing, and may use a new event loop for each request."""
        single_use = Application(self._settings)
        async with open_app(self._settings) as app:
            single_use._use(app, Access(app.storage))
            await single_use(scope, receive, send)

    @contextlib.asynccontextmanager
    async def _lifespan(self, site: FastAPI) -> AsyncIterator[None]:
        async with open_app(self._settings) as app, operating(app) as access, reloading(app):
            # The model table and the usual vocabulary load now, not under the first request.
            await app.models.load("gpt-5")
            # What exists by now lives for ever, so the collector need not visit it again.
            gc.freeze()
            self._use(app, access)
            try:
                yield
            finally:
                self._gateway = None

    def _use(self, app: App, access: Access) -> None:
        self._site.state.app, self._site.state.access = app, access
        self._gateway = Gateway(app, access)


def _path_of(scope: Scope) -> str:
    """The path as it was sent, below any place where the application is mounted."""
    raw: bytes = scope.get("raw_path") or quote(scope["path"]).encode()
    path = raw.decode("latin-1").partition("?")[0]
    return path.removeprefix(scope.get("root_path", ""))
