"""Memory, core items and sessions over HTTP. A caller reaches only its own tenant.

The handlers block, so FastAPI runs them in threads.
"""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from proxy.app.users import forget
from proxy.core.options import Options, Share
from proxy.server.site import Tenant, TheApp, json_response
from proxy.sources.core_items import CoreItems
from proxy.sources.histories import Histories
from proxy.sources.memory.store import Fact, MemoryStore

router = APIRouter(prefix="/context")

User = Annotated[str, Query(min_length=1, max_length=256)]
Session = Annotated[str, Query(max_length=256)]


class _Text(Options):
    text: Annotated[str, Field(min_length=1)]


class _NewFact(_Text):
    importance: Share = 0.5
    pinned: bool = False


@router.get("/memory")
def facts(app: TheApp, tenant: Tenant, user: User) -> Response:
    return json_response(MemoryStore(app.storage.database).facts(tenant, user))


@router.post("/memory")
def add_fact(app: TheApp, tenant: Tenant, user: User, given: _NewFact) -> Response:
    store = MemoryStore(app.storage.database, app.settings.memory.max_facts)
    fact = Fact.new(given.text, "api", given.importance, given.pinned)
    return json_response(store.add(tenant, user, fact), 201)


@router.delete("/memory/{fact_id}", status_code=204)
def remove_fact(app: TheApp, tenant: Tenant, user: User, fact_id: str) -> None:
    MemoryStore(app.storage.database).remove(tenant, user, fact_id)


@router.delete("/users/{user:path}")
def forget_user(app: TheApp, tenant: Tenant, user: str) -> Response:
    return json_response(forget(app.storage, tenant, user))


@router.get("/core")
def core_items(app: TheApp, tenant: Tenant, session: Session = "") -> Response:
    return json_response(CoreItems(app.storage.database, app.settings.core).items(tenant, session))


@router.put("/core/{name:path}", status_code=204)
def put_core_item(
    app: TheApp, tenant: Tenant, name: str, given: _Text, session: Session = ""
) -> None:
    CoreItems(app.storage.database, app.settings.core).put(tenant, session, name, given.text)


@router.delete("/core/{name:path}", status_code=204)
def remove_core_item(app: TheApp, tenant: Tenant, name: str, session: Session = "") -> None:
    CoreItems(app.storage.database, app.settings.core).remove(tenant, session, name)


@router.get("/sessions/{session:path}")
def histories(app: TheApp, tenant: Tenant, session: str) -> Response:
    return json_response(Histories(app.storage.database).of_session(tenant, session))


@router.delete("/sessions/{session:path}")
def clear_session(app: TheApp, tenant: Tenant, session: str, mode: str | None = None) -> Response:
    return json_response({"cleared": Histories(app.storage.database).clear(tenant, session, mode)})
