"""What became of some words in a request."""

from fastapi import APIRouter, Response

from proxy.review.why import trace
from proxy.server.routes.admin.answering import answer, case_named
from proxy.server.site import TheApp

router = APIRouter()


@router.get("/requests/{name}/why")
async def why(app: TheApp, name: str, text: str) -> Response:
    return await answer(lambda: trace(case_named(app, name), text))
