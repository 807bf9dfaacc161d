"""What load balancers and monitors ask. None of it needs a key, or tells anything of a prompt."""

import asyncio
import time
from collections.abc import Callable

import structlog
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from proxy.app.storage import SERVER_STORE, Storage
from proxy.core.errors import StoreUnavailable
from proxy.server import metrics
from proxy.server.site import TheApp, json_response
from proxy.stores.schema import check_usable

router = APIRouter()
_log = structlog.get_logger()
_FRESH = 1.0
_PATIENCE = 3.0


class _Probe:
    """However often it is asked, it tries its store once a second and one try at a time."""

    def __init__(self, check: Callable[[], None]) -> None:
        self._check = check
        self._latest: asyncio.Task[bool] | None = None
        self._started = 0.0

    async def verdict(self) -> str:
        if not self._latest or (self._latest.done() and time.monotonic() > self._started + _FRESH):
            self._latest = asyncio.create_task(asyncio.to_thread(self._passes))
            self._started = time.monotonic()
        done, _ = await asyncio.wait([self._latest], timeout=_PATIENCE)
        return "ok" if done and done.pop().result() else "failing"

    def _passes(self) -> bool:
        try:
            self._check()
        except StoreUnavailable as error:
            _log.warning("readiness check failed", error=str(error))
            return False
        return True


def _probes(storage: Storage) -> tuple[_Probe, _Probe]:
    durable = _Probe(lambda: check_usable(storage.database))
    return durable, _Probe(storage.disposable(SERVER_STORE).check)


@router.get("/healthz")
async def health() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def readiness(request: Request, app: TheApp) -> Response:
    """Requests need the durable store. Without the disposable one they only cost more."""
    state = request.app.state
    state.probes = getattr(state, "probes", None) or _probes(app.storage)
    durable, disposable = await asyncio.gather(*(probe.verdict() for probe in state.probes))
    status = "unavailable" if durable != "ok" else "ok" if disposable == "ok" else "degraded"
    report = {"status": status, "durable": durable, "disposable": disposable}
    return json_response(report, 200 if durable == "ok" else 503)


@router.get("/metrics")
async def prometheus() -> Response:
    metrics.tally()
    return Response(
        await asyncio.to_thread(metrics.exposition), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
