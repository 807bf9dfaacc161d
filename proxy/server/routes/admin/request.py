"""One request, as it came and as it was sent."""

from typing import Literal

from fastapi import APIRouter, Response

from proxy.core.errors import NotFound
from proxy.review.prefix import divergence
from proxy.review.view import shown, view
from proxy.server.routes.admin.answering import answer, case_named
from proxy.server.site import TheApp

router = APIRouter()


@router.get("/requests/{name}")
async def request(app: TheApp, name: str) -> Response:
    return await answer(lambda: view(case_named(app, name)))


@router.get("/requests/{name}/{side}/{number}")
async def message(
    app: TheApp, name: str, side: Literal["received", "sent"], number: int
) -> Response:
    def read() -> object:
        case = case_named(app, name)
        messages = case.received if side == "received" else case.sent
        if not messages or not 1 <= number <= len(messages):
            raise NotFound(f"{case.record.id} has no {side} message {number}.")
        quotes = case.verdicts[number - 1].quotes if side == "received" else ()
        return shown(messages[number - 1], quotes, whole=True)

    return await answer(read)


@router.get("/requests/{name}/diff")
async def diff(app: TheApp, name: str, against: str | None = None) -> Response:
    def read() -> object:
        archive, case = app.storage.archive, case_named(app, name)
        other = archive.find(against) if against else archive.previous(case.record)
        return other and divergence(archive, case_named(app, other.id), case, app.models.named)

    return await answer(read)
