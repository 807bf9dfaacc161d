"""One request, as it came and as it was sent."""

import contextlib
from typing import Literal

import msgspec
from fastapi import APIRouter, Response

from proxy.core.errors import NotFound
from proxy.review.listing import Listing
from proxy.review.prefix import divergence
from proxy.review.view import view
from proxy.server.routes.admin.answering import answer, case_named
from proxy.server.site import TheApp

router = APIRouter()


@router.get("/requests/{name}")
async def request(app: TheApp, name: str) -> Response:
    archive = app.storage.archive
    return await answer(lambda: view(archive, archive.find(name), app.models))


@router.get("/requests/{name}/{side}/{number}")
async def message(
    app: TheApp, name: str, side: Literal["received", "sent"], number: int
) -> Response:
    def read() -> object:
        case = case_named(app, name)
        messages = case.received if side == "received" else case.sent
        if not messages or not 1 <= number <= len(messages):
            raise NotFound(f"{case.record.id} has no {side} message {number}.")
        if side == "sent":
            return Listing(case.sent_request, messages).message(number - 1, whole=True)
        quotes = case.verdicts[number - 1].quotes
        return Listing(case.received_request, messages).message(number - 1, quotes, whole=True)

    return await answer(read)


@router.get("/requests/{name}/raw")
async def raw(app: TheApp, name: str, body: str = "sent", indented: bool = False) -> Response:
    def read() -> object:
        case = case_named(app, name)
        if (data := case.bodies.get(body)) is None:
            raise NotFound(f"The bodies of {case.record.id} are: {', '.join(case.bodies)}.")
        size = len(data)
        # An upstream's error page need not be JSON.
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            data = msgspec.json.format(data, indent=2) if indented else data
        return {"bytes": size, "text": data.decode(errors="replace")}

    return await answer(read)


@router.get("/requests/{name}/diff")
async def diff(app: TheApp, name: str, against: str | None = None) -> Response:
    def read() -> object:
        archive, case = app.storage.archive, case_named(app, name)
        other = archive.find(against) if against else archive.previous(case.record)
        return other and divergence(archive, case_named(app, other.id), case, app.models.named)

    return await answer(read)
