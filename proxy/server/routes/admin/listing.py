"""Lists of what the archive holds."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from proxy.server.routes.admin.answering import answer
from proxy.server.routes.admin.filters import Wanted
from proxy.server.site import TheApp

router = APIRouter()

# After this many seconds, a search gives what it has and a place to go on from.
_PATIENCE = 0.25


@router.get("/modes")
async def modes(app: TheApp) -> Response:
    known = app.modes.catalog.modes.values()
    return await answer(lambda: [{"id": m.id, "description": m.description} for m in known])


@router.get("/requests")
async def requests(
    app: TheApp,
    wanted: Wanted,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    after: Annotated[int | None, Query(ge=0, le=2**62)] = None,
) -> Response:
    def read() -> object:
        found, onward = app.storage.archive.page(wanted, limit, after, _PATIENCE)
        return {"requests": [listed.as_row() for listed in found], "next": onward}

    return await answer(read)
