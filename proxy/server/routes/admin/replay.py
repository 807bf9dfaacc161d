"""Sending a request again, or previewing what would be sent."""

import asyncio

from fastapi import APIRouter, Response
from msgspec.structs import replace
from pydantic import SecretStr

from proxy.core.options import Options, Tokens
from proxy.exchange.stages import Attempt, warnings_of
from proxy.review.case import conversation_in
from proxy.review.replay import Changes, Replayed
from proxy.review.view import listing
from proxy.server.routes.admin.answering import answer, case_named
from proxy.server.site import TheApp

router = APIRouter()


class _Replay(Options):
    mode: str | None = None
    budget: Tokens | None = None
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
    return await answer(
        lambda: {
            "mode": parsed.selection.label,
            "tokens_sent": attempt.tokens if attempt else 0,
            "warnings": warnings_of(parsed, attempt),
            "sent": attempt and listing(conversation_in(record, attempt.body.data, parsed.model)),
            "replayed": replayed,
        }
    )
