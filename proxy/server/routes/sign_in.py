"""Signing in to the inspector and out of it, and the check on every `/admin` route."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from proxy.core.errors import ProxyError
from proxy.server.sign_ins import SignIns
from proxy.server.site import TheApp, json_response

router = APIRouter()


class NotAdmin(ProxyError):
    status = 401
    code = "invalid_admin_token"

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.headers["www-authenticate"] = "Bearer"


async def _bearer(request: Request) -> bytes:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return given.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


_Bearer = Annotated[bytes, Depends(_bearer)]


def require_admin(app: TheApp, bearer: _Bearer) -> None:
    if not SignIns(app.settings, app.storage).admits(bearer):
        raise NotAdmin(
            "This needs the admin token as a Bearer token: CTXMODE_ADMIN_TOKEN, "
            "or the one that `ctxmode serve` prints."
        )


@router.post("/admin/sign-in")
def sign_in(app: TheApp, bearer: _Bearer) -> Response:
    session = SignIns(app.settings, app.storage).start(bearer)
    if session is None:
        raise NotAdmin("This is neither the admin token nor the code of an unused link.")
    response = json_response({"session": session})
    response.headers["cache-control"] = "no-store"
    return response


@router.post("/admin/sign-out")
def sign_out(app: TheApp, bearer: _Bearer) -> Response:
    sign_ins = SignIns(app.settings, app.storage)
    if sign_ins.admits(bearer):
        sign_ins.end(bearer)
    return json_response({})
