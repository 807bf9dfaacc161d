"""The archive over HTTP, for the web page and for scripts. All of it is for the admin."""

from fastapi import APIRouter, Depends

from proxy.server.routes.admin import command, listing, money, replay, request, why
from proxy.server.routes.sign_in import require_admin

router = APIRouter(prefix="/admin", dependencies=[Depends(require_admin)])
for _part in (command, listing, request, why, replay, money):
    router.include_router(_part.router)
