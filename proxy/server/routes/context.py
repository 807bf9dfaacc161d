"""Memory, core items and sessions over HTTP. A caller reaches only its own tenant.

The handlers that write block, so FastAPI runs them in threads.
"""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from pydantic import Field

from proxy.app.users import forget, remove_fact
from proxy.core.errors import NotFound
from proxy.core.options import Options, Share
from proxy.core.scope import stored_id
from proxy.exchange.identity import scope_name
from proxy.server.site import Tenant, TheApp, json_response
from proxy.sources.core_items import CoreItems
from proxy.sources.histories import Histories
from proxy.sources.memory.past.store import PastStore
from proxy.sources.memory.store import Fact, MemoryStore
from proxy.stores.deadline import in_time
from proxy.upstream.headers import read_headers

router = APIRouter(prefix="/context")


async def _user(user: Annotated[str, Query(min_length=1)]) -> str:
    return stored_id(user)


async def _session_user(request: Request, user: str | None = None) -> str | None:
    """Whose session a call means: as its query says, or its `X-Context-User`."""
    if user is not None:
        return stored_id(user)
    return scope_name("user", read_headers(request.headers.raw)) or None


User = Annotated[str, Depends(_user)]
SessionUser = Annotated[str | None, Depends(_session_user)]
Session = Annotated[str, Query(max_length=256)]


class _Text(Options):
    text: Annotated[str, Field(min_length=1)]


class _NewFact(_Text):
    importance: Share = 0.5
    pinned: bool = False


@router.get("/memory")
async def facts(app: TheApp, tenant: Tenant, user: User) -> Response:
    return json_response(await in_time(MemoryStore(app.storage.database).facts, tenant, user))


@router.post("/memory")
def add_fact(app: TheApp, tenant: Tenant, user: User, given: _NewFact) -> Response:
    store = MemoryStore(app.storage.database, app.settings.memory.max_facts)
    fact = Fact.new(given.text, "api", given.importance, given.pinned)
    return json_response(store.add(tenant, user, fact), 201)


@router.delete("/memory/{fact_id}", status_code=204)
def delete_fact(app: TheApp, tenant: Tenant, user: User, fact_id: str) -> None:
    remove_fact(app.storage, tenant, user, fact_id)


@router.get("/conversations")
async def conversations(app: TheApp, tenant: Tenant, user: User) -> Response:
    past = PastStore(app.storage.database)
    return json_response(await in_time(past.conversations, tenant, user))


@router.get("/conversations/{conversation}")
async def turns(app: TheApp, tenant: Tenant, user: User, conversation: str) -> Response:
    past = PastStore(app.storage.database)
    return json_response(await in_time(past.transcript, tenant, user, conversation))


@router.delete("/conversations/{conversation}", status_code=204)
def remove_conversation(app: TheApp, tenant: Tenant, user: User, conversation: str) -> None:
    PastStore(app.storage.database).remove(tenant, user, conversation)


@router.delete("/users/{user:path}")
def forget_user(app: TheApp, tenant: Tenant, user: str) -> Response:
    gone = forget(app.storage, tenant, stored_id(user))
    if gone.is_empty:
        raise NotFound(f"Nothing is stored for the user {user[:100]!r} under this key.")
    return json_response(gone)


def _core(app: TheApp) -> CoreItems:
    return CoreItems(app.storage.database, app.settings.core)


@router.get("/core")
async def core_items(
    app: TheApp, tenant: Tenant, user: SessionUser, session: Session = ""
) -> Response:
    return json_response(await in_time(_core(app).items, tenant, session, user))


@router.put("/core/{name:path}", status_code=204)
def put_core_item(
    app: TheApp, tenant: Tenant, user: SessionUser, name: str, given: _Text, session: Session = ""
) -> None:
    _core(app).put(tenant, session, name, given.text, user)


@router.delete("/core/{name:path}", status_code=204)
def remove_core_item(
    app: TheApp, tenant: Tenant, user: SessionUser, name: str, session: Session = ""
) -> None:
    _core(app).remove(tenant, session, name, user)


@router.get("/sessions/{session:path}")
async def histories(app: TheApp, tenant: Tenant, user: SessionUser, session: str) -> Response:
    kept = Histories(app.storage.database)
    return json_response(await in_time(kept.of_session, tenant, session, user))


@router.delete("/sessions/{session:path}")
def clear_session(
    app: TheApp, tenant: Tenant, user: SessionUser, session: str, mode: str | None = None
) -> Response:
    cleared = Histories(app.storage.database).clear(tenant, session, mode, user)
    return json_response({"cleared": cleared})
