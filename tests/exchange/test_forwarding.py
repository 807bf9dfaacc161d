"""Changing an SDK's base URL to the proxy breaks nothing."""

import asyncio
import gzip
import json
import threading

import httpx
import openai
import pytest
from aiohttp import web

from tests.support.messages import MODEL, small_talk, user
from tests.support.proxy import KEY, free_port
from tests.support.upstream import DONE, chunk, completion, streaming

HELLO = [user("Hello")]
ODD_BODY = (
    '{ "vendor":{"z":1.50,"a":null},"seed":18446744073709551615,"model":"gpt-5-mini",\r\n'
    '"messages":[ {"role":"user","content":[{"type":"text","text":"早 \\u00e9 <|im_end|>"},'
    '{"type":"hologram","depth":3}]} ] }'
).encode()


def test_sync_sdk(proxy, upstream):
    raw = proxy.sdk().chat.completions.with_raw_response.create(model=MODEL, messages=HELLO)
    assert raw.parse().choices[0].message.content == "Answer 1."
    assert raw.headers["x-context-mode"] == "full"
    assert raw.headers["x-context-tokens-sent"] == raw.headers["x-context-tokens-received"]
    assert upstream.calls[0].headers["authorization"] == f"Bearer {KEY}"


async def test_async_sdk_streams(proxy):
    async with proxy.sdk(openai.AsyncOpenAI, mode="window") as client:
        stream = await client.chat.completions.create(model=MODEL, messages=HELLO, stream=True)
        assert [part.choices[0].delta.content async for part in stream] == ["Answer 1.", None]


def test_streamed_tool_calls_reach_the_sdk_and_the_archive(proxy, upstream):
    def piece(index, arguments, name=None):
        call = {"index": index, "function": {"arguments": arguments}}
        if name:
            call |= {"id": name, "type": "function", "function": {**call["function"], "name": name}}
        return chunk(role="assistant", tool_calls=[call])

    async def respond(call):
        pieces = [piece(0, '{"city":', "weather"), piece(1, "{}", "clock"), piece(0, '"北京"}')]
        return await streaming(call, *pieces, chunk(finish="tool_calls"), DONE)

    upstream.respond = respond
    tools = [{"type": "function", "function": {"name": name}} for name in ("weather", "clock")]
    with proxy.sdk().chat.completions.stream(model=MODEL, messages=HELLO, tools=tools) as stream:
        calls = stream.get_final_completion().choices[0].message.tool_calls
    expected = [("weather", '{"city":"北京"}'), ("clock", "{}")]
    assert [(call.function.name, call.function.arguments) for call in calls] == expected
    record = proxy.record("last")
    archived = record["response"]["choices"][0]["message"]["tool_calls"]
    assert [(c["function"]["name"], c["function"]["arguments"]) for c in archived] == expected
    assert record["state"] == "complete"


@pytest.mark.parametrize("mode", ["full", "OFF", "normal", "Sliding_Window", "lean"])
def test_a_request_with_nothing_to_change_goes_byte_for_byte(proxy, mode):
    assert proxy.post(ODD_BODY, mode=mode).forwarded == ODD_BODY


def test_a_rewrite_keeps_unknown_fields_their_order_and_their_spelling(proxy):
    body = ODD_BODY.replace(b"[ {", b'[{"role":"user","content":"a"},{"role":"assistant"},{')
    sent = proxy.post(body, mode="lean").forwarded
    assert sent.startswith(b'{"vendor":{"z":1.50,"a":null},"seed":18446744073709551615,"model"')
    assert json.loads(sent) == json.loads(ODD_BODY)


def test_half_an_emoji_is_forwarded_and_archived(proxy):
    messages = [*small_talk(20), user("cut \ud83d")]
    reply = proxy.chat(messages)
    assert reply.sent == messages
    assert proxy.run("show", reply.id, "--raw").stdout == reply.forwarded
    assert proxy.chat(messages, mode="lean").sent == [user("cut \ufffd")]


def test_the_header_wins_over_the_url_and_the_url_over_the_default(start_proxy):
    proxy = start_proxy("--mode", "normal")
    path = "/m/lean/v1/chat/completions"
    assert proxy.chat(HELLO).headers["x-context-mode"] == "normal"
    assert proxy.chat(HELLO, path=path).headers["x-context-mode"] == "lean"
    assert proxy.chat(HELLO, path=path, mode="full").headers["x-context-mode"] == "full"


def test_headers_for_the_proxy_stay_with_it(proxy, upstream):
    headers = {"OpenAI-Project": "p1", "Cookie": "a=b", "Host": "elsewhere.test"}
    headers |= {"Connection": "keep-alive, X-Hop", "X-Hop": "1"}
    proxy.chat(HELLO, headers=headers, mode="window", user="ann", purpose="summary")
    [seen] = [call.headers for call in upstream.calls]
    assert seen["openai-project"] == "p1"
    assert seen["host"] in upstream.url
    assert not [name for name in seen if name.startswith(("x-context", "cookie", "x-hop"))]


def test_errors_and_their_headers_are_relayed_without_a_retry(proxy, upstream):
    headers = {"Retry-After": "7", "x-request-id": "r1", "x-ratelimit-remaining-tokens": "0"}

    async def busy(call):
        return web.json_response({"error": {"message": "slow down"}}, status=429, headers=headers)

    upstream.respond = busy
    with pytest.raises(openai.RateLimitError, match="slow down") as raised:
        proxy.sdk().chat.completions.create(model=MODEL, messages=HELLO)
    assert {name: raised.value.response.headers[name] for name in headers} == headers
    assert len(upstream.calls) == 1


def test_redirects_are_not_followed_and_cookies_are_not_shared(proxy, upstream):
    async def moved(call):
        return web.Response(status=307, headers={"Location": "/other", "Set-Cookie": "who=ann"})

    upstream.respond = moved
    first, _ = proxy.chat(HELLO), proxy.chat(HELLO, key="another")
    assert (first.status, first.headers["location"]) == (307, "/other")
    assert [call.headers.get("cookie") for call in upstream.calls] == [None, None]


def test_a_compressed_response_is_described_truthfully(proxy, upstream):
    async def compressed(call):
        body = gzip.compress(completion("Unpacked.").body)
        return web.Response(body=body, headers={"Content-Encoding": "gzip"})

    upstream.respond = compressed
    reply = proxy.chat(HELLO)
    assert "content-encoding" not in reply.headers
    assert reply.response.json()["choices"][0]["message"]["content"] == "Unpacked."


def test_a_stream_split_inside_characters_arrives_whole(proxy, upstream):
    events = b": ping\n\n" + chunk("你好，世界") + chunk(finish="stop") + DONE

    async def bytewise(call):
        stream = await streaming(call)
        for at in range(len(events)):
            await stream.write(events[at : at + 1])
            await asyncio.sleep(0)
        return stream

    upstream.respond = bytewise
    reply = proxy.chat(HELLO, {"stream": True})
    assert reply.response.content == events
    assert proxy.record(reply.id)["answer"] == "你好，世界"


@pytest.mark.parametrize("reset", [True, False], ids=["reset", "closed cleanly"])
def test_a_cut_stream_raises_in_the_sdk(proxy, upstream, reset):
    async def cut(call):
        stream = await streaming(call, chunk("Half a"))
        await asyncio.sleep(0.05)
        if reset:
            call.request.transport.close()
        return stream

    upstream.respond = cut
    stream = proxy.sdk().chat.completions.create(model=MODEL, messages=HELLO, stream=True)
    with pytest.raises(openai.APIError, match="upstream"):
        list(stream)
    record = proxy.record(stream.response.headers["x-context-id"])
    assert (record["state"], record["answer"]) == ("cut", "Half a")


def test_a_cut_plain_response_is_not_passed_off_as_whole(proxy, upstream):
    async def cut(call):
        response = web.StreamResponse()
        await response.prepare(call.request)
        await response.write(b'{"choices":')
        call.request.transport.close()
        return response

    upstream.respond = cut
    with pytest.raises(httpx.TransportError):
        proxy.chat(HELLO)


@pytest.mark.parametrize("stream", [True, False])
def test_hanging_up_closes_the_upstream_call(proxy, upstream, stream):
    closed = threading.Event()

    async def stall(call):
        try:
            if stream:
                await streaming(call, chunk("First"))
            await asyncio.sleep(60)
        finally:
            closed.set()

    upstream.respond = stall
    client = proxy.sdk().with_options(timeout=1)
    if stream:
        # The first chunk comes although the upstream has not finished.
        with client.chat.completions.create(model=MODEL, messages=HELLO, stream=True) as parts:
            assert next(parts).choices[0].delta.content == "First"
    else:
        with pytest.raises(openai.APITimeoutError):
            client.chat.completions.create(model=MODEL, messages=HELLO)
    assert closed.wait(10)
    assert proxy.record("last")["state"] == "abandoned"


def test_silence_is_a_504_but_a_slow_live_stream_has_no_time_limit(start_proxy, upstream):
    proxy = start_proxy(config={"timeouts": {"silence": 0.8}})

    async def slow(call):
        if not call.json.get("stream"):
            await asyncio.sleep(60)
        stream = await streaming(call)
        for _ in range(12):
            await stream.write(chunk("."))
            await asyncio.sleep(0.1)
        await stream.write(chunk(finish="stop") + DONE)
        return stream

    upstream.respond = slow
    silent = proxy.chat(HELLO)
    assert (silent.status, silent.error["code"]) == (504, "upstream_timeout")
    assert proxy.chat(HELLO, {"stream": True}).response.content.endswith(DONE)


def test_an_unreachable_upstream_is_a_502_and_echo_needs_none(start_proxy):
    address = f"http://127.0.0.1:{free_port()}/v1"
    proxy = start_proxy("--upstream", address + "?key=hidden-key")
    reply = proxy.chat(HELLO)
    assert reply.status == 502
    assert address in reply.error["message"]
    assert "hidden-key" not in reply.response.text + proxy.log + json.dumps(proxy.record(reply.id))

    create = proxy.sdk(mode="lean").chat.completions.create
    messages = [*small_talk(3), user("Anyone there?")]
    whole = create(model="echo", messages=messages).choices[0].message.content
    parts = create(model="echo", messages=messages, stream=True)
    assert "1 message," in whole
    assert "Anyone there?" in whole
    assert "".join(part.choices[0].delta.content or "" for part in parts) == whole


def test_an_upstream_that_leads_back_is_refused(proxy, upstream):
    async def back(call):
        async with httpx.AsyncClient(trust_env=False) as client:
            headers = {"via": call.headers["via"]}
            again = await client.post(proxy.url + call.path, content=call.body, headers=headers)
        return web.Response(status=again.status_code, body=again.content)

    upstream.respond = back
    reply = proxy.chat(HELLO)
    assert (reply.status, reply.error["code"], len(upstream.calls)) == (508, "upstream_loop", 1)


def test_other_calls_pass_through(proxy, upstream):
    async def respond(call):
        return web.json_response({"id": "x", "data": [{"id": "m1", "embedding": [0.5]}]})

    upstream.respond = respond
    client, content = proxy.sdk(path="/m/window/v1"), bytes(range(256)) * 4000
    assert client.models.list().data[0].id == "m1"
    assert client.embeddings.create(model="e", input="hi").data[0].embedding == [0.5]
    client.files.create(file=("data.bin", content), purpose="batch")
    client.files.list(limit=2)
    client.files.delete("a/b")
    assert [(call.method, call.path) for call in upstream.calls] == [
        ("GET", "/v1/models"),
        ("POST", "/v1/embeddings"),
        ("POST", "/v1/files"),
        ("GET", "/v1/files?limit=2"),
        ("DELETE", "/v1/files/a%2Fb"),
    ]
    assert content in upstream.calls[2].body


@pytest.mark.parametrize("path", ["/v1/%2e%2e/admin", "/v1/files/..%2f..%2fadmin"])
def test_a_path_cannot_leave_the_base_url(proxy, upstream, path):
    assert proxy.http.get(path).status_code == 400
    assert not upstream.calls
