"""Asking a model server for the window that it really serves."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from proxy.core.errors import ProxyError
from proxy.models.figures import is_plausible
from proxy.upstream.response import peek
from proxy.upstream.routes import Route
from proxy.upstream.transport import Call, Transport

PURPOSE = "discovery"
_PATIENCE = 2
_LOADING_PATIENCE = 120
# Where a listed model has its window: in vLLM, llama.cpp and LM Studio, and then at hosts.
_OWN_WINDOW = (("max_model_len",), ("meta", "n_ctx"), ("loaded_context_length",))
_HOSTED_WINDOW = (
    ("max_input_tokens",),
    ("context_length",),
    ("context_window",),
    ("max_context_length",),
    ("context_size",),
    ("metadata", "context_length"),
    ("capabilities", "limits", "max_context_window_tokens"),
)


class Listing(NamedTuple):
    """What a server says of a model."""

    window: int
    self_hosted: bool


@dataclass(frozen=True, slots=True)
class Discovery:
    transport: Transport
    route: Route
    headers: Mapping[str, str]
    model: str

    async def listing(self) -> Listing | None:
        """None if the server does not say. Never raises."""
        with contextlib.suppress(TimeoutError, ProxyError):
            if listing := await self._listed():
                return listing
            if self.route.address.endswith("/v1"):
                root = Route(self.route.address.removesuffix("/v1"), kind=self.route.kind)
                window = await self._of_llama_cpp(root) or await self._of_ollama(root)
                return Listing(window, self_hosted=True) if window else None
        return None

    async def _listed(self) -> Listing | None:
        listed = _objects(await self._ask(self.route, "models"), "data")
        named = [entry for entry in listed if entry.get("id") == self.model]
        # llama.cpp answers with its one model, whatever name it is asked for.
        only = listed if len(listed) == 1 and "meta" in listed[0] else []
        for entry in named or only:
            for path in (*_OWN_WINDOW, *_HOSTED_WINDOW):
                if window := _size(entry, *path):
                    return Listing(window, self_hosted=path in _OWN_WINDOW)
        return None

    async def _of_llama_cpp(self, root: Route) -> int | None:
        return _size(await self._ask(root, "props"), "default_generation_settings", "n_ctx")

    async def _of_ollama(self, root: Route, may_load: bool = True) -> int | None:
        running = await self._ask(root, "api/ps")
        for entry in _objects(running, "models"):
            if entry.get("name") in (self.model, f"{self.model}:latest"):
                return _size(entry, "context_length")
        if not may_load or "models" not in running:
            return None
        # Ollama picks the window as it loads a model, and truncates what is over it without a
        # word. A call with no prompt loads the model, as the waiting request would.
        load = msgspec.json.encode({"model": self.model, "stream": False})
        await self._ask(root, "api/generate", load)
        return await self._of_ollama(root, may_load=False)

    async def _ask(self, route: Route, path: str, body: bytes | None = None) -> dict[str, Any]:
        async with asyncio.timeout(_LOADING_PATIENCE if body else _PATIENCE):
            own = {"x-context-purpose": PURPOSE, "content-type": "application/json"}
            call = Call(route, path, self.headers, body, "POST" if body else "GET", own_headers=own)
            response = await self.transport.send(call)
            with contextlib.closing(await peek(response)) as answer:
                data = answer.start if answer.status == 200 else b"{}"
        with contextlib.suppress(ValueError, RecursionError, msgspec.DecodeError):
            return msgspec.json.decode(data, type=dict[str, Any])
        return {}


def _objects(value: dict[str, Any], name: str) -> list[dict[str, Any]]:
    listed = value.get(name)
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _size(value: Any, *path: str) -> int | None:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if is_plausible(value) else None
