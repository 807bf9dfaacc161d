"""The archive over HTTP, for the web page and for scripts. All of it needs the admin token."""

from fastapi import APIRouter, Depends

from proxy.server.admin_token import require_admin
from proxy.server.routes.admin import listing, money, replay, request, why

router = APIRouter(prefix="/admin", dependencies=[Depends(require_admin)])
for _part in (listing, request, why, replay, money):
    router.include_router(_part.router)
