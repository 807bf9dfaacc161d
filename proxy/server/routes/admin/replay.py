"""Sending a request again, or previewing what would be sent."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Response
from msgspec.structs import replace
from pydantic import BeforeValidator, SecretStr

from proxy.core.options import Options, parse_tokens
from proxy.exchange.stages import Attempt, Parsed, warnings_of
from proxy.review.case import limit_of
from proxy.review.listing import Listing, Shown
from proxy.review.replay import Changes, Replayed
from proxy.server.routes.admin.answering import answer, case_named
from proxy.server.site import TheApp

router = APIRouter()


def _budget(value: object) -> int:
    return 0 if value == "none" else parse_tokens(str(value))


class _Replay(Options):
    mode: str | None = None
    budget: Annotated[int, BeforeValidator(_budget)] | None = None
    dry_run: bool = False
    key: SecretStr | None = None


@router.post("/requests/{name}/replay")
async def replay(app: TheApp, name: str, asked: _Replay) -> Response:
    """It goes where the request went before. Nothing that is sent here can name an upstream."""
    case = await asyncio.to_thread(case_named, app, name)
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
    return await answer(lambda: _outcome(attempt.parsed if attempt else parsed, attempt, replayed))


def _outcome(parsed: Parsed, attempt: Attempt | None, replayed: Replayed | None) -> object:
    model, cap = parsed.model, parsed.selection.mode.cap
    budget, budget_name = limit_of(parsed.budget, cap, model.window, model.guessed)
    return {
        "mode": parsed.selection.label,
        "tokens_sent": attempt.tokens if attempt else 0,
        "budget": budget,
        "budget_name": budget_name,
        "warnings": warnings_of(parsed, attempt),
        "sent": attempt and _messages(attempt),
        "replayed": replayed,
    }


def _messages(attempt: Attempt) -> list[Shown]:
    dialect = attempt.parsed.dialect
    request = dialect.parse(attempt.body.data)
    return Listing(request, dialect.read(request, attempt.parsed.model)).messages()
