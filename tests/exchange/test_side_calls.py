"""The proxy's own calls are bound as the caller's request is, and suit the caller's model."""

import json
import secrets

import pytest
from aiohttp import web

from tests.support.dialects import PATHS, request_in
from tests.support.messages import small_talk, user, whole_text
from tests.support.upstream import completion

POLICY = {"provider": {"zdr": True}, "inference_geo": "us", "store": False}


@pytest.mark.parametrize("dialect", PATHS)
def test_a_summary_keeps_the_data_policy(proxy, upstream, dialect):
    body = request_in(dialect, [*small_talk(60, seed=dialect), user("Go on.")], **POLICY)
    proxy.post(json.dumps(body).encode(), PATHS[dialect], mode="summary", budget=2000, key=dialect)
    own = [call for call in upstream.side_calls if dialect in call.headers["authorization"]]
    assert own and all(call.json.items() >= POLICY.items() for call in own)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("taken", "rejected"),
    [("max_tokens", "max_completion_tokens"), ("max_completion_tokens", "max_tokens")],
)
@pytest.mark.parametrize("model", ["office", "ft:gpt-5-mini:acme::1"])
def test_the_output_limit_has_the_name_that_the_model_takes(
    proxy, upstream, model, taken, rejected, named
):
    refused, key = [], secrets.token_hex(8)

    async def strict(call):
        if rejected in call.json and key in call.headers["authorization"]:
            refused.append(call)
            return web.json_response(
                {"error": {"message": f"Unsupported: '{rejected}'"}}, status=400
            )
        return completion("They spoke of rivers.")

    upstream.respond = strict
    fields = {"model": model} | ({taken: 200} if named else {})
    chat = [*small_talk(60, seed=f"{taken}{named}"), user("Go on.")]
    reply = proxy.chat(chat, fields, mode="summary", budget=2000, key=key)
    assert "They spoke of rivers." in whole_text(reply.sent)
    assert not (named and refused)
