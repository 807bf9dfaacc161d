"""What traffic cost, and what it would cost in other modes."""

import asyncio
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fastapi import APIRouter, Response
from pydantic import Field

from proxy.core.options import Options, Tokens
from proxy.review.compare import Comparison
from proxy.review.stats import gather_stats
from proxy.review.traffic import traffic_of
from proxy.server.routes.admin.answering import answer
from proxy.server.routes.admin.filters import Wanted
from proxy.server.site import TheApp

router = APIRouter()


class _Compare(Options):
    modes: Annotated[list[str], Field(max_length=20)]
    budget: Tokens | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 200


@router.get("/stats")
async def stats(app: TheApp, wanted: Wanted, zone: str | None = None) -> Response:
    archive, models = app.storage.archive, app.models
    return await answer(lambda: gather_stats(archive, wanted, models.named, _zone_named(zone)))


@router.post("/compare")
async def compare(app: TheApp, wanted: Wanted, asked: _Compare) -> Response:
    archive = app.storage.archive
    comparison = Comparison(app.replayer, app.modes.catalog, asked.modes, asked.budget)
    traffic = await asyncio.to_thread(traffic_of, archive, wanted, asked.limit, app.models.named)
    for played in traffic.played:
        await comparison.add_from(archive, played)
    notes = comparison.notes(traffic.failed)
    return await answer(lambda: {"modes": comparison.results, "notes": notes})


def _zone_named(name: str | None) -> ZoneInfo | None:
    """A browser may know a zone that this machine does not. The answer names the one used."""
    try:
        return ZoneInfo(name) if name else None
    except ZoneInfoNotFoundError, ValueError, OSError:
        return None
