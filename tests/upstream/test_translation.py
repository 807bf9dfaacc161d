"""A chat-completions client reaches other providers' formats through LiteLLM."""

import asyncio
import json
import threading

import openai
import pytest
from aiohttp import web
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from proxy.app.wiring import open_app
from proxy.core.answer import Usage
from proxy.dialects.registry import CHAT, MESSAGES
from proxy.dialects.sse import event, event_data
from proxy.exchange.relay import Discard
from proxy.exchange.stages import Inbound
from proxy.settings import Settings
from proxy.upstream.response import Canned
from proxy.upstream.translation import LiteLlmTransport
from tests.support.dialects import CLAUDE, PATHS, markers, view
from tests.support.messages import small_talk, system, user
from tests.support.proxy import KEY, Proxy
from tests.support.upstream import DONE, chunk, completion, streaming

HELD = "made-up-key-0123456789"
HELLO = [system("Be brief."), user("Hello")]
LONG = [system("Be brief."), *small_talk(100), user("And now?")]
FROM_CLAUDE = MESSAGES.write_response(CLAUDE, "你好", Usage(9, 2))
FROM_GEMINI = {
    "candidates": [
        {"content": {"role": "model", "parts": [{"text": "你好"}]}, "finishReason": "STOP"}
    ],
    "usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2, "totalTokenCount": 11},
}
FROM_BEDROCK = {
    "output": {"message": {"role": "assistant", "content": [{"text": "你好"}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 9, "outputTokens": 2, "totalTokens": 11},
}


async def providers(call):
    stream = call.json.get("stream") or "stream" in call.path
    if call.path.startswith("/anthropic"):
        whole, events = FROM_CLAUDE, [MESSAGES.stream(FROM_CLAUDE, None)]
    elif call.path.startswith("/gemini"):
        whole, events = json.dumps(FROM_GEMINI).encode(), [event(FROM_GEMINI)]
    elif call.path.startswith("/bedrock"):
        whole, events = json.dumps(FROM_BEDROCK).encode(), []
    else:
        whole, events = completion("你好").body, [chunk("你好"), chunk(finish="stop"), DONE]
    return await streaming(call, *events) if stream else web.json_response(body=whole)


@pytest.fixture(scope="module")
def _translating(_server, tmp_path_factory):
    def route(provider, **more):
        url = _server.url.replace("/v1", f"/{provider}")
        return {"provider": provider, "url": url, "key_env": "HELD_KEY", **more}

    routes = {
        "claude-*": route("anthropic"),
        "gemini-*": route("gemini"),
        "nova": route("bedrock", model="amazon.nova-pro-v1:0"),
        "office": route("azure", model="my-deployment", params={"api_version": "2024-10-21"}),
    }
    env = {
        "HELD_KEY": HELD,
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_REGION_NAME": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    proxy = Proxy(_server, tmp_path_factory.mktemp("litellm"), config={"routes": routes}, env=env)
    yield proxy
    proxy.stop()


@pytest.fixture
def translating(_translating, upstream):
    upstream.respond = providers
    return _translating


@pytest.mark.parametrize("model", [CLAUDE, "gemini-2.5-flash", "nova", "office"])
def test_the_archive_holds_the_providers_own_bytes(translating, upstream, model):
    raw = translating.sdk().chat.completions.with_raw_response.create(model=model, messages=HELLO)
    assert ChatCompletion.model_validate_json(raw.content).choices[0].message.content == "你好"
    [call] = upstream.calls
    assert HELD in f"{call.path} {call.headers}" and KEY not in f"{call.path} {call.headers}"
    assert translating.run("show", raw.headers["x-context-id"], "--raw").stdout == call.body, (
        "LiteLLM no longer sends through httpx: see upstream/translation.py"
    )


@pytest.mark.parametrize("model", [CLAUDE, "gemini-2.5-flash", "office"])
def test_a_stream_is_translated(translating, model):
    reply = translating.chat(HELLO, {"model": model, "stream": True})
    *chunks, last = event_data(reply.response.content)
    deltas = [ChatCompletionChunk.model_validate_json(each).choices[0].delta for each in chunks]
    assert ("".join(delta.content or "" for delta in deltas), last) == ("你好", b"[DONE]")
    assert translating.record(reply.id)["state"] == "complete"


@pytest.mark.parametrize("model", [CLAUDE, "office"])
def test_a_cut_stream_does_not_look_finished(translating, upstream, model):
    async def respond(call):
        whole = MESSAGES.stream(FROM_CLAUDE, None)
        start = whole[: whole.index(b"event: content_block_stop")]
        return await streaming(call, start if model == CLAUDE else chunk("你好"))

    upstream.respond = respond
    with pytest.raises(openai.APIError):
        list(translating.sdk().chat.completions.create(model=model, messages=HELLO, stream=True))


def test_a_client_that_hangs_up_stops_the_provider(translating, upstream):
    stopped = threading.Event()

    async def respond(call):
        whole = MESSAGES.stream(FROM_CLAUDE, None)
        await streaming(call, whole[: whole.index(b"event: content_block_stop")])
        try:
            await asyncio.sleep(30)
        finally:
            stopped.set()

    upstream.respond = respond
    with translating.sdk().chat.completions.create(model=CLAUDE, messages=HELLO, stream=True) as it:
        next(it)
    assert stopped.wait(10)


def test_a_rewrite_keeps_its_breakpoint_and_learns_from_an_overflow(translating, upstream):
    async def respond(call):
        if (size := view("messages", call.json).tokens) <= 3000:
            return await providers(call)
        message = f"prompt is too long: {size} tokens > 3000 maximum"
        error = {"type": "invalid_request_error", "message": message}
        return web.json_response({"type": "error", "error": error}, status=400)

    upstream.respond = respond
    reply = translating.chat(LONG, {"model": "claude-haiku-4-5", "max_tokens": 50}, mode="normal")
    refused, accepted = upstream.calls
    assert reply.status == 200 and 1 <= markers(accepted.json) <= 4
    first = translating.record(reply.id)["parent"]
    assert translating.run("show", first, "--raw").stdout == refused.body


def test_a_providers_error_keeps_its_status_and_is_not_retried(translating, upstream):
    async def respond(call):
        error = {"error": {"type": "rate_limit_error", "message": f"Slow down, {HELD}."}}
        return web.json_response(error, status=429, headers={"retry-after": "7"})

    upstream.respond = respond
    for model in (CLAUDE, "office"):
        reply = translating.chat(HELLO, {"model": model})
        assert (reply.status, reply.headers["retry-after"]) == (429, "7")
        assert "Slow down" in reply.error["message"] and HELD not in reply.response.text
    assert len(upstream.calls) == 2


def test_a_caller_cannot_steer_litellm(translating, upstream):
    fields = {"model": CLAUDE, "api_base": f"{upstream.url}/elsewhere", "mock_response": "Mine."}
    reply = translating.chat(HELLO, fields)
    assert upstream.calls[0].path.startswith("/anthropic") and "你好" in reply.response.text
    assert "api_base, mock_response" in reply.headers["x-context-warning"]


@pytest.mark.parametrize("model", ["nova", "gemini-2.5-flash"])
def test_litellm_fetches_no_link_from_a_prompt(translating, upstream, model):
    picture = {"type": "image_url", "image_url": {"url": f"{upstream.url}/picture.png"}}
    reply = translating.chat([user([picture])], {"model": model})
    assert reply.status == 400 and "`data:` URL" in reply.error["message"] and not upstream.calls


def test_only_chat_completions_are_translated(translating):
    body = json.dumps({"model": CLAUDE, "input": "Hello"}).encode()
    assert "chat/completions" in translating.post(body, PATHS["responses"]).error["message"]


async def test_a_prompt_is_archived_before_litellm_has_it(upstream, tmp_path, monkeypatch):
    """So it is in the archive even if a provider's own client sends it unseen."""
    routes = {"far": {"provider": "openai", "url": upstream.url}}
    async with open_app(Settings(data_dir=tmp_path, upstream=upstream.url, routes=routes)) as app:

        async def send(transport, call):
            archived = app.storage.archive.prompt(app.storage.archive.find("last"))
            assert archived.sent.data == call.body
            return Canned(CHAT.write_response("far", "Seen.", Usage(1, 1)))

        monkeypatch.setattr(LiteLlmTransport, "send", send)
        body = json.dumps({"model": "far", "messages": HELLO}).encode()
        served = await app.exchange.handle(Inbound(CHAT, body, {}, "tenant"), Discard())
    assert served.answer.text == "Seen."
