"""Lists of what the archive holds."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from msgspec.structs import asdict

from proxy.archive.conversations.finding import newest_turns
from proxy.archive.reader import Listed
from proxy.review.conversations import conversation_of
from proxy.server.routes.admin.answering import answer
from proxy.server.routes.admin.filters import Position, Wanted
from proxy.server.site import TheApp

router = APIRouter()

# After this many seconds, a search gives what it has and a place to go on from.
_PATIENCE = 0.25
_LINKING_PATIENCE = 1.0
_NEWEST = 2**52
_Limit = Annotated[int, Query(ge=1, le=500)]


@router.get("/modes")
async def modes(app: TheApp) -> Response:
    known = app.modes.catalog.modes.values()
    return await answer(lambda: [{"id": m.id, "description": m.description} for m in known])


@router.get("/requests")
async def requests(
    app: TheApp, wanted: Wanted, limit: _Limit = 50, after: Position = None
) -> Response:
    def read() -> object:
        found, onward = app.storage.archive.page(wanted, limit, after, _PATIENCE)
        return {"requests": [each.as_row() | {"seq": each.seq} for each in found], "next": onward}

    return await answer(read)


@router.get("/conversations")
async def conversations(
    app: TheApp, wanted: Wanted, limit: _Limit = 50, after: Position = None
) -> Response:
    archive = app.storage.archive

    def row(newest: Listed) -> dict[str, object]:
        summary = conversation_of(archive, newest.record.id, app.models.named).summary
        return asdict(summary) | {"seq": newest.seq}

    def read() -> object:
        if unlinked := archive.link(_LINKING_PATIENCE):
            return {"conversations": [], "next": after or _NEWEST, "unlinked": unlinked}
        found, onward = newest_turns(archive, wanted, limit, after, _PATIENCE)
        return {"conversations": list(map(row, found)), "next": onward}

    return await answer(read)


@router.get("/conversations/{name}")
async def conversation(app: TheApp, name: str) -> Response:
    def read() -> object:
        return conversation_of(app.storage.archive, name, app.models.named)._asdict()

    return await answer(read)
