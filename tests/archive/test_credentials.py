"""Credentials in a body reach the upstream and nothing else, and masking damages nothing."""

import json

import pytest
from aiohttp import web

from proxy.core.redaction import redact
from tests.support.archive import everything_in
from tests.support.dialects import PATHS, request_in
from tests.support.messages import small_talk, user

TOKEN = "mcp/token-5f1c9a7e3b2d"
SERVER = {"type": "mcp", "server_label": "crm", "server_url": "https://crm.test/mcp"}
SCHEMA = {"type": "object", "properties": {"headers": {"description": "As sent."}}}
TOOL = {"type": "function", "name": "get", "parameters": SCHEMA}
LONG = [*small_talk(40), user("Go on.")]


def with_item(body):
    item = {"type": "additional_tools", "tools": [{**SERVER, "authorization": TOKEN}]}
    return body | {"input": [item, *body["input"]]}


BODIES = {
    "a server's token": (
        "messages",
        request_in("messages", LONG, mcp_servers=[{"authorization_token": TOKEN}]),
    ),
    "a tool's token": (
        "responses",
        request_in("responses", LONG, tools=[TOOL, {**SERVER, "authorization": TOKEN}]),
    ),
    "a header": ("chat", request_in("chat", LONG, tools=[{**SERVER, "headers": {"X-Crm": TOKEN}}])),
    "a URL": (
        "chat",
        request_in(
            "chat", LONG, tools=[{**SERVER, "server_url": f"https://crm.test/?token={TOKEN}"}]
        ),
    ),
    "a field": ("chat", request_in("chat", LONG, api_key=TOKEN)),
    "an item": ("responses", with_item(request_in("responses", LONG))),
}


@pytest.mark.parametrize("mode", ["full", "window"])
@pytest.mark.parametrize("case", BODIES)
def test_a_credential_is_sent_and_not_stored(proxy, upstream, case, mode):
    async def echo_back(call):
        return web.json_response(
            {"error": {"message": f"Bad {TOKEN}"}, "request": call.json}, status=401
        )

    upstream.respond = echo_back
    dialect, body = BODIES[case]
    reply = proxy.post(json.dumps(body).encode(), PATHS[dialect], mode=mode)
    assert TOKEN.encode() in reply.forwarded
    record = proxy.record(reply.id)
    assert TOKEN.encode() not in everything_in(proxy.data_dir)
    assert record["sent"] == json.loads(reply.forwarded.replace(TOKEN.encode(), b"[redacted]"))
    assert len(record["inputs"]["masked"]) == 1


def test_the_record_and_its_replay_say_what_is_masked(proxy):
    body = request_in("chat", [user("Hi")], tools=[{**SERVER, "authorization": TOKEN}])
    reply = proxy.post(json.dumps(body).encode())
    proxy.record(reply.id)
    assert "masked in this record: tools[0].authorization" in proxy.command("show", reply.id)
    assert b"lacks credentials" in proxy.run("replay", reply.id).stderr


@pytest.mark.parametrize("key", ["none", "ollama", "not-needed", "1234", ""])
def test_a_stand_in_for_a_key_is_an_ordinary_word(key):
    text = "nonetheless none of ollama is not-needed, 1234"
    assert redact(text, [key]) == text
    assert redact("Bad key sk-1234.", ["sk-1234"]) == "Bad key [redacted]."
