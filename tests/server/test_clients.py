"""Every kind of HTTP client gets through: compressing, Azure's, a company's, and a web page."""

import gzip
import json
import socket

import openai
import pytest
from aiohttp import web

from proxy.server.bodies import zstd
from tests.support.messages import MODEL, assistant, prose, small_talk, user, whole_text
from tests.support.proxy import KEY, eventually, free_port
from tests.support.upstream import completion

HELLO = [user("Hello")]
BODY = json.dumps({"model": MODEL, "messages": HELLO}).encode()
PAGE = "http://localhost:5173"


@pytest.mark.parametrize(("name", "codec"), [("gzip", gzip), ("zstd", zstd)])
def test_a_compressed_body_is_read_within_the_limit(proxy, upstream, name, codec):
    headers = {"content-encoding": name}
    assert proxy.post(codec.compress(BODY), headers=headers, mode="window").forwarded == BODY
    assert "content-encoding" not in upstream.calls[0].headers
    assert proxy.post(codec.compress(b" " * (65 << 20)), headers=headers).status == 413
    broken = proxy.post(codec.compress(BODY)[:-9], headers=headers)
    assert broken.status == 400 and f"not valid {name}" in broken.error["message"]
    assert proxy.post(BODY, headers={"content-encoding": "lzma"}).status == 415


def test_bodies_in_flight_are_bounded_and_small_ones_still_pass(start_proxy):
    proxy = start_proxy(config={"max_in_flight_mb": 8})
    large = [user("x " * 1_500_000)]
    with socket.create_connection(("127.0.0.1", proxy.port)) as holder:
        holder.sendall(
            b"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: 5000000\r\n\r\n"
        )
        assert proxy.chat(HELLO).status == 200
        refused = proxy.chat(large)
        assert (refused.status, refused.error["code"]) == (503, "overloaded")
        assert refused.headers["retry-after"]
    eventually(lambda: proxy.chat(large).status == 200)


def test_a_websocket_offer_is_told_to_use_http(proxy, upstream):
    offer = {"connection": "Upgrade", "upgrade": "websocket"}
    assert proxy.http.get("/v1/responses", headers=offer).status_code == 426
    assert not upstream.calls


@pytest.mark.parametrize("base", ["", "/openai", "/openai/v1"])
def test_azures_client_gets_its_mode_its_record_and_its_replay(start_proxy, upstream, base):
    proxy = start_proxy(config={"upstream": upstream.url.replace("/v1", base)})
    client = openai.AzureOpenAI(
        azure_endpoint=f"{proxy.url}/m/summary",
        api_key=KEY,
        api_version="2024-10-21",
        max_retries=0,
    )
    raw = client.chat.completions.with_raw_response.create(
        model="office",
        messages=[*small_talk(60), user("Go on.")],
        extra_headers={"X-Context-Budget": "2k"},
    )
    proxy.record(raw.headers["x-context-id"])
    proxy.command("replay", raw.headers["x-context-id"])
    first, replayed = upstream.calls
    assert "<summary>" in whole_text(first.json["messages"]) and replayed.body == first.body
    for call in (first, replayed, upstream.side_calls[0]):
        assert call.path == "/openai/deployments/office/chat/completions?api-version=2024-10-21"
        assert call.headers["api-key"] == KEY
    assert "authorization" not in replayed.headers


def test_a_key_in_the_query_is_not_stored_and_a_replay_puts_one_there(proxy, upstream):
    reply = proxy.http.post(
        "/v1/chat/completions?key=made-up-0123&alt=json&sig=abc123", content=BODY
    )
    record = proxy.record(reply.headers["x-context-id"])
    assert "made-up" not in json.dumps(record) and record["inputs"]["masked"] == ["?sig"]
    proxy.command("replay", record["id"])
    assert upstream.calls[1].path == f"/v1/chat/completions?alt=json&key={KEY}"


def test_a_forward_proxy_is_used_unless_no_proxy_says_otherwise(start_proxy, upstream):
    nowhere = f"http://127.0.0.1:{free_port()}/v1"
    forward = {"http_proxy": upstream.url.removesuffix("/v1"), "no_proxy": ""}
    proxy = start_proxy(config={"upstream": nowhere}, env=forward)
    assert proxy.chat(HELLO).status == 200
    assert upstream.calls[0].headers["host"] in nowhere
    bypassing = start_proxy(env={"http_proxy": nowhere, "no_proxy": "example.test,127.0.0.1"})
    assert bypassing.chat(HELLO).status == 200


@pytest.mark.parametrize(
    "fields",
    [
        {"max_tokens": "100"},
        {"stream": 0},
        {"max_tokens": "many", "model": 7},
        {"messages": [{"role": "user", "content": {"text": "Hi"}}, "Hello"]},
        {"messages": "Hello"},
        {"messages": None, "prompt": "Hello"},
    ],
    ids=str,
)
def test_full_forwards_and_archives_any_object(proxy, fields):
    reply = proxy.chat(HELLO, fields)
    assert reply.status == 200
    assert (
        proxy.record(reply.id)["sent"] == json.loads(reply.forwarded) == json.loads(BODY) | fields
    )
    assert reply.id in proxy.command("show", reply.id)


@pytest.mark.parametrize(
    "reasoning",
    [
        {"thinking_blocks": [{"type": "thinking", "thinking": prose(6000), "signature": "s"}]},
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": "QUJD" * 8000}]},
        {"invented_tomorrow": {"notes": [prose(6000)]}},
    ],
    ids=lambda reasoning: next(iter(reasoning)),
)
def test_a_budget_counts_every_field_of_a_message(proxy, reasoning):
    chat = [user("Hi"), assistant("Hello.") | reasoning, user("Go on.")]
    assert len(proxy.chat(chat, mode="normal", budget=4000).forwarded) < 1000


def test_a_page_reads_our_own_responses_only_if_the_upstream_allows_it(start_proxy, upstream):
    proxy = start_proxy()
    upstream.cors = {"access-control-allow-origin": PAGE}

    async def respond(call):
        response = web.Response(status=204) if call.method == "OPTIONS" else completion("At nine.")
        if call.headers["origin"] == PAGE:
            response.headers.update(
                upstream.cors | {"access-control-allow-headers": "authorization"}
            )
        return response

    def allowed(origin, **context):
        reply = proxy.chat([user("When do you open?")], headers={"origin": origin}, **context)
        return reply.headers.get("access-control-allow-origin"), reply

    upstream.respond = respond
    for expected in ("miss", "hit-exact"):
        origin, reply = allowed(PAGE, mode="cache")
        assert (origin, reply.headers["x-context-cache"]) == (PAGE, expected)
        assert "x-context-cache" in reply.headers["access-control-expose-headers"]
    assert allowed(PAGE, mode="widnow")[0] == PAGE
    assert [allowed("https://other.test", mode=mode)[0] for mode in ("cache", "widnow")] == [
        None,
        None,
    ]

    proxy.command("keys", "add", "site")
    eventually(lambda: allowed(PAGE)[1].status == 401)
    asked = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization,x-context-mode",
    }
    preflight = proxy.http.options("/v1/chat/completions", headers={"origin": PAGE, **asked})
    assert preflight.headers["access-control-allow-headers"] == "authorization, x-context-mode"
    assert upstream.calls[-1].headers["access-control-request-headers"] == "authorization"
