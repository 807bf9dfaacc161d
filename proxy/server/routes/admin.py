"""The archive over HTTP, for the web page and for scripts. All of it needs the admin token."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from msgspec.structs import replace
from pydantic import Field, SecretStr

from proxy.app.wiring import App
from proxy.archive.reader import Filter
from proxy.core.errors import NotFound
from proxy.core.options import Options, Tokens
from proxy.core.scope import stored_id
from proxy.exchange.stages import Attempt, warnings_of
from proxy.modes.mode import canonical
from proxy.review.case import Case, conversation_in
from proxy.review.compare import Comparison
from proxy.review.diff import divergence
from proxy.review.replay import Changes, Replayed
from proxy.review.stats import gather_stats
from proxy.review.view import listing, shown, view
from proxy.review.why import trace
from proxy.server.admin_token import require_admin
from proxy.server.site import TheApp, json_response

router = APIRouter(prefix="/admin", dependencies=[Depends(require_admin)])

# After this many seconds, a search gives what it has and a place to go on from.
_PATIENCE = 0.25
# However busy the page is, it takes no thread from requests.
_readers = ThreadPoolExecutor(3, "admin")

_Text = Annotated[str | None, Query(max_length=1000, pattern=r"^[^\x00]*$")]
_Time = Annotated[float | None, Query(ge=0, le=2**32)]


class _Replay(Options):
    mode: str | None = None
    budget: Tokens | None = None
    dry_run: bool = False
    key: SecretStr | None = None


class _Compare(Options):
    modes: Annotated[list[str], Field(max_length=20)]
    budget: Tokens | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 200


async def _filter(
    search: _Text = None,
    mode: _Text = None,
    model: _Text = None,
    user: _Text = None,
    session: _Text = None,
    task: _Text = None,
    state: _Text = None,
    parent: _Text = None,
    since: _Time = None,
    until: _Time = None,
    recent: Annotated[int | None, Query(ge=1, le=2**31 - 1)] = None,
) -> Filter:
    return Filter(
        search=search,
        mode=mode and canonical(mode),
        model=model,
        user=user and stored_id(user),
        session=session,
        task=task,
        state=state,
        parent=parent,
        since=since,
        until=until,
        recent=recent,
    )


_Wanted = Annotated[Filter, Depends(_filter)]


async def _answer(read: Callable[[], object]) -> Response:
    """Read and encode off the event loop."""
    loop = asyncio.get_running_loop()
    return _private(await loop.run_in_executor(_readers, lambda: json_response(read())))


def _private(response: Response) -> Response:
    response.headers.update({"cache-control": "no-store", "x-content-type-options": "nosniff"})
    return response


def _case(app: App, name: str) -> Case:
    archive = app.storage.archive
    return Case.load(archive, archive.find(name), app.models)


@router.get("/modes")
async def modes(app: TheApp) -> Response:
    known = app.modes.catalog.modes.values()
    return await _answer(lambda: [{"id": m.id, "description": m.description} for m in known])


@router.get("/requests")
async def requests(
    app: TheApp,
    wanted: _Wanted,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    after: Annotated[int | None, Query(ge=0, le=2**62)] = None,
) -> Response:
    def read() -> object:
        found, onward = app.storage.archive.page(wanted, limit, after, _PATIENCE)
        return {"requests": [listed.as_row() for listed in found], "next": onward}

    return await _answer(read)


@router.get("/requests/{name}")
async def request(app: TheApp, name: str) -> Response:
    return await _answer(lambda: view(_case(app, name)))


@router.get("/requests/{name}/{side}/{number}")
async def message(
    app: TheApp, name: str, side: Literal["received", "sent"], number: int
) -> Response:
    def read() -> object:
        case = _case(app, name)
        messages = case.received if side == "received" else case.sent
        if not messages or not 1 <= number <= len(messages):
            raise NotFound(f"{case.record.id} has no {side} message {number}.")
        quotes = case.verdicts[number - 1].quotes if side == "received" else ()
        return shown(messages[number - 1], quotes, whole=True)

    return await _answer(read)


@router.get("/requests/{name}/why")
async def why(app: TheApp, name: str, text: str) -> Response:
    return await _answer(lambda: trace(_case(app, name), text))


@router.get("/requests/{name}/diff")
async def diff(app: TheApp, name: str, against: str | None = None) -> Response:
    def read() -> object:
        case = _case(app, name)
        if against:
            return divergence(_case(app, against), case)
        previous = app.storage.archive.previous(case.record)
        return previous and divergence(_case(app, previous.id), case)

    return await _answer(read)


@router.post("/requests/{name}/replay")
async def replay(app: TheApp, name: str, asked: _Replay) -> Response:
    """It goes where the request went before. Nothing that is sent here can name an upstream."""
    case = await asyncio.to_thread(_case, app, name)
    key = asked.key.get_secret_value() if asked.key else app.settings.key
    changes, record = Changes(mode=asked.mode, budget=asked.budget), case.record
    request = await app.replayer.request(record, case.prompt, changes, key, offline=asked.dry_run)
    parsed = request.parsed
    if asked.key:
        # The page names the upstream beside the field, so this key is meant for it.
        request = replace(request, parsed=replace(parsed, route=parsed.route.as_home()))
    attempt: Attempt | None
    if asked.dry_run:
        attempt, replayed = await app.exchange.preview(request), None
    else:
        served = await app.exchange.complete(request)
        attempt, replayed = served.attempt, Replayed.of(record, served)
    return await _answer(
        lambda: {
            "mode": parsed.selection.label,
            "tokens_sent": attempt.tokens if attempt else 0,
            "warnings": warnings_of(parsed, attempt),
            "sent": attempt and listing(conversation_in(record, attempt.body.data, parsed.model)),
            "replayed": replayed,
        }
    )


@router.get("/stats")
async def stats(app: TheApp, wanted: _Wanted) -> Response:
    return await _answer(lambda: gather_stats(app.storage.archive, wanted, app.models.named))


@router.post("/compare")
async def compare(app: TheApp, wanted: _Wanted, asked: _Compare) -> Response:
    comparison, archive = (
        Comparison(app.replayer, app.modes.catalog, asked.modes, asked.budget),
        app.storage.archive,
    )
    for record in await asyncio.to_thread(archive.traffic, wanted, asked.limit):
        await comparison.add_from(archive, record)
    return await _answer(lambda: {"modes": comparison.results, "notes": comparison.notes})
