"""What an upstream says of one odd request must not harm the next."""

import pytest
from aiohttp import web

from tests.support.messages import prose, small_talk, user
from tests.support.proxy import eventually
from tests.support.upstream import DONE, Upstream, chunk, completion, streaming

QUOTE = "Why do I get: maximum context length is 2048 tokens?"
ODD_REQUESTS = {
    "a tiny prompt overflows": (
        [user("Search my files.")],
        {},
        lambda: web.json_response({"error": {"code": "context_length_exceeded"}}, status=400),
    ),
    "the error quotes the request": (
        [*small_talk(20), user(QUOTE)],
        {},
        lambda: web.json_response({"detail": [{"input": QUOTE}]}, status=422),
    ),
    "a search adds input": (
        [user(prose(700))],
        {"web_search_options": {"search_context_size": "high"}},
        lambda: web.Response(body=completion("OK.").body.replace(b": 11,", b": 9000,")),
    ),
}


@pytest.mark.parametrize("case", ODD_REQUESTS)
def test_it_teaches_nothing(proxy, upstream, case):
    messages, fields, answer = ODD_REQUESTS[case]
    history, options = [*small_talk(100), user("Next?")], {"mode": "normal", "key": case}

    def ordinary():
        upstream.respond = upstream.numbered
        reply = proxy.chat(history, {"model": "house"}, **options)
        return reply.sent, reply.headers["x-context-tokens-sent"]

    async def respond(call):
        return answer()

    before = ordinary()
    upstream.respond = respond
    assert proxy.chat(messages, {"model": "house", **fields}, **options).status == answer().status
    assert ordinary() == before


@pytest.mark.parametrize(
    "ending",
    [chunk(finish="network_error"), b'data: {"object":"error","message":"x"}\n\n', b""],
    ids=["an unknown finish", "an error object", "no finish"],
)
def test_a_stream_that_may_not_be_whole_is_not_cached(proxy, upstream, ending):
    async def respond(call):
        return await streaming(call, chunk("The"), ending + DONE)

    upstream.respond = respond
    for _ in range(2):
        assert proxy.chat(
            [user("Go on.")], {"stream": True}, mode="cache", user=ending.hex()[:99]
        ).forwarded


def test_a_hit_has_usage_although_its_stream_had_none(proxy):
    proxy.chat([user("Count this.")], {"stream": True}, mode="cache")
    hit = proxy.chat([user("Count this.")], mode="cache")
    assert hit.forwarded is None
    assert hit.response.json()["usage"]["total_tokens"] > 0


def test_a_call_with_no_model_goes_where_its_key_was_accepted(start_proxy, upstream):
    other = Upstream()
    proxy = start_proxy(config={"routes": {"other-*": {"url": other.url, "caller_key": True}}})

    def listing():
        return proxy.http.get("/v1/files", headers={"authorization": "Bearer theirs"})

    assert listing().status_code == 400
    proxy.chat([user("Hi")], {"model": "other-1"}, key="theirs")
    eventually(lambda: listing().status_code == 200)
    assert (other.calls[-1].path, upstream.calls) == ("/v1/files", [])
    other.stop()
