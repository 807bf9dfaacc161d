"""The token that opens `/admin`."""

import hmac

from fastapi import Request

from proxy.app.storage import Storage
from proxy.core.errors import ProxyError
from proxy.server.site import TheApp
from proxy.settings import Settings


class NotAdmin(ProxyError):
    status = 401
    code = "invalid_admin_token"


def admin_token(settings: Settings, storage: Storage) -> str:
    """A generated token derives from the stored secret, so every worker and machine agrees."""
    if settings.admin_token:
        return settings.admin_token.get_secret_value()
    return hmac.digest(storage.secret, b"admin token", "sha256").hex()[:40]


def login_link(settings: Settings, origin: str) -> str:
    """A token that the operator chose is not printed. A fragment reaches no server's log."""
    if settings.admin_token:
        return f"{origin}/ui/"
    with Storage(settings) as storage:
        return f"{origin}/ui/#token={admin_token(settings, storage)}"


async def require_admin(request: Request, app: TheApp) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    expected = admin_token(app.settings, app.storage).encode()
    if scheme.lower() != "bearer" or not hmac.compare_digest(
        given.strip().encode("latin-1"), expected
    ):
        error = NotAdmin(
            "This needs the admin token as a Bearer token: CTXMODE_ADMIN_TOKEN, "
            "or the one in the link that `ctxmode serve` prints."
        )
        error.headers["www-authenticate"] = "Bearer"
        raise error
