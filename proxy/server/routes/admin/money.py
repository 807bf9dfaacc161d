"""What traffic cost, and what it would cost in other modes."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from proxy.core.options import Options, Tokens
from proxy.review.compare import Comparison
from proxy.review.stats import gather_stats
from proxy.server.routes.admin.answering import answer
from proxy.server.routes.admin.filters import Wanted
from proxy.server.site import TheApp

router = APIRouter()


class _Compare(Options):
    modes: Annotated[list[str], Field(max_length=20)]
    budget: Tokens | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 200


@router.get("/stats")
async def stats(app: TheApp, wanted: Wanted) -> Response:
    return await answer(lambda: gather_stats(app.storage.archive, wanted, app.models.named))


@router.post("/compare")
async def compare(app: TheApp, wanted: Wanted, asked: _Compare) -> Response:
    comparison, archive = (
        Comparison(app.replayer, app.modes.catalog, asked.modes, asked.budget),
        app.storage.archive,
    )
    for record in await asyncio.to_thread(archive.traffic, wanted, asked.limit):
        await comparison.add_from(archive, record)
    return await answer(lambda: {"modes": comparison.results, "notes": comparison.notes})
