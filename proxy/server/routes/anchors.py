"""Anchors over HTTP. A caller reaches only the tasks of its own tenant.

The handlers block, so FastAPI runs them in threads.
"""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from proxy.core.errors import BadRequest
from proxy.server.site import Tenant, TheApp, json_response
from proxy.sources.anchors.anchor import Anchor
from proxy.sources.anchors.glossary import read_glossary, with_imported, write_glossary
from proxy.sources.anchors.store import AnchorStore

router = APIRouter(prefix="/context/anchors")


async def _store(request: Request, app: TheApp) -> AnchorStore:
    if "\0" in request.path_params.get("task", ""):
        raise BadRequest("A task's name cannot hold a null character.")
    return AnchorStore(app.storage.database)


async def _body(request: Request, _: Tenant) -> bytes:
    return await request.body()


Store = Annotated[AnchorStore, Depends(_store)]
Body = Annotated[bytes, Depends(_body)]


@router.get("")
def tasks(store: Store, tenant: Tenant) -> Response:
    return json_response(store.tasks(tenant))


# A task's name may hold slashes, so the longer routes come first.
@router.get("/{task:path}/versions")
def versions(store: Store, tenant: Tenant, task: str) -> Response:
    return json_response(store.history(tenant, task))


@router.get("/{task:path}/diff")
def diff(
    store: Store, tenant: Tenant, task: str, old: int | None = None, new: int | None = None
) -> Response:
    return json_response({"diff": store.diff(tenant, task, old, new)})


@router.post("/{task:path}/rollback")
def rollback(store: Store, tenant: Tenant, task: str, version: int | None = None) -> Response:
    return json_response(store.rollback(tenant, task, version))


@router.get("/{task:path}/glossary")
def export_terms(store: Store, tenant: Tenant, task: str) -> Response:
    return Response(write_glossary(store.glossary(tenant, task)), media_type="text/csv")


@router.post("/{task:path}/glossary")
def import_terms(
    store: Store,
    tenant: Tenant,
    task: str,
    body: Body,
    replace: bool = False,
    columns: str | None = None,
    sheet: str | None = None,
) -> Response:
    glossary = read_glossary(body, "The glossary", columns, sheet)
    edit = partial(with_imported, terms=glossary.terms, replace=replace)
    return json_response(store.change(tenant, task, "glossary import", edit))


@router.get("/{task:path}/report")
def report(store: Store, tenant: Tenant, task: str) -> Response:
    return json_response(store.report(tenant, task))


@router.delete("/{task:path}/progress", status_code=204)
def reset(store: Store, tenant: Tenant, task: str) -> None:
    store.reset(tenant, task)


@router.get("/{task:path}")
def show(store: Store, tenant: Tenant, task: str, version: int | None = None) -> Response:
    return json_response(store.find(tenant, task, version))


@router.put("/{task:path}")
def edit(store: Store, tenant: Tenant, task: str, body: Body, base: int | None = None) -> Response:
    new = Anchor.from_json(body)
    return json_response(store.change(tenant, task, "edit", lambda _: new, base))


@router.delete("/{task:path}", status_code=204)
def delete(store: Store, tenant: Tenant, task: str) -> None:
    store.reset(tenant, task, versions=True)
