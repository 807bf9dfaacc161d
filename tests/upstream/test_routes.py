"""Each model goes to its own upstream, with the one key that is meant for it."""

import json

import pytest
from aiohttp import web

from proxy.core.errors import BadRequest
from proxy.dialects.registry import MESSAGES
from proxy.server.callers import kind_of_caller
from proxy.upstream.echo import EchoTransport
from proxy.upstream.http import HttpTransport
from proxy.upstream.options import RouteOptions, Timeouts
from proxy.upstream.routes import Routes
from proxy.upstream.transport import Call
from tests.support.dialects import PATHS, request_in
from tests.support.messages import MODEL, small_talk, tokens, user
from tests.support.proxy import KEY, Proxy, run

HELD = "sk-held-fedcba9876543210"
HELLO = [user("Hello")]
LONG = [*small_talk(100), user("And now?")]


def routes_to(upstream):
    root = upstream.url.removesuffix("/v1")
    return {
        "held-*": {"url": f"{root}/held/v1", "key_env": "HELD_KEY"},
        "claude-*": {"url": f"{root}/own/v1", "caller_key": True},
        "Qwen*": {"url": f"{root}/open/v1", "window": "2k", "mode": "normal"},
        "small": {"mode": "lean"},
    }


def summarised_by(model):
    return {
        "steps": [{"cut": {"reserve": 0.3}}, {"summary": {"model": model, "background": False}}]
    }


@pytest.fixture(scope="module")
def _routed(_server, tmp_path_factory):
    modes = {f"by-{n}": summarised_by(model) for n, model in enumerate([MODEL, "held-1"])}
    config = {"routes": routes_to(_server), "modes": modes}
    proxy = Proxy(_server, tmp_path_factory.mktemp("routed"), config=config, env={"HELD_KEY": HELD})
    yield proxy
    proxy.stop()


@pytest.fixture
def routed(_routed, upstream):
    return _routed


def key_of(call):
    return call.headers.get("authorization", "").removeprefix("Bearer ")


@pytest.mark.parametrize(
    ("model", "base", "key"),
    [
        (MODEL, "", KEY),
        ("small", "", KEY),
        ("held-1", "/held", HELD),
        ("claude-x", "/own", KEY),
        ("qwen3", "/open", ""),
    ],
)
def test_the_model_decides_the_upstream_and_the_key(routed, upstream, model, base, key):
    headers = {"openai-organization": "org-1", "content-type": "application/json"}
    for dialect, path in PATHS.items():
        body = json.dumps(request_in(dialect, HELLO, model=model)).encode()
        assert routed.post(body, f"{path}?key={KEY}&beta=true", headers=headers).forwarded == body
    routed.post(json.dumps({"model": model}).encode(), "/v1/embeddings?beta=true", headers=headers)
    paths = [base + path for path in (*PATHS.values(), "/v1/embeddings")]
    assert [call.request.path for call in upstream.calls] == paths
    for call in upstream.calls + upstream.probes:
        assert key_of(call) == key
        assert key == KEY or KEY not in f"{call.path} {call.headers}"
    for call in upstream.calls:
        assert "beta=true" in call.path and ("openai-organization" in call.headers) == (key == KEY)


def test_a_route_has_a_window_and_a_mode_of_its_own(routed):
    reply = routed.chat(LONG, {"model": "qwen3"})
    assert reply.headers["x-context-mode"] == "normal" and tokens(reply.sent) < 2000
    assert routed.chat(LONG, {"model": "qwen3"}, mode="full").sent == LONG


def test_a_listing_from_anthropics_sdk_goes_where_its_key_is_meant_to(routed, upstream):
    routed.http.get("/v1/models", headers={"x-api-key": KEY, "anthropic-version": "2023-06-01"})
    assert upstream.calls[0].path == "/own/v1/models"


@pytest.mark.parametrize(
    "header",
    [
        {"origin": "https://page.test"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.test:8484"},
        {"x-forwarded-for": "192.0.2.7"},
    ],
)
def test_a_held_key_is_not_lent_to_a_page_or_through_a_relay(routed, upstream, header):
    headers = {**header, "content-type": "application/json"}
    body = json.dumps(request_in("messages", HELLO, model="held-1")).encode()
    for path in (*PATHS.values(), "/v1/messages/count_tokens", "/v1/embeddings"):
        assert routed.post(body[:-1] + b', "input": "a"}', path, headers=headers).status == 403
    assert routed.chat(LONG, mode="by-1", budget=3000, headers=header, key="page").status == 200
    assert len(upstream.calls) == 1 and not upstream.side_calls


def test_only_loopback_is_local():
    assert kind_of_caller("192.0.2.7", {"host": "localhost:8484"}) == "stranger"
    assert kind_of_caller("::1", {"host": "[::1]:8484"}) == "local"
    assert kind_of_caller("127.0.0.1", {"host": "localhost", "sec-fetch-mode": "cors"}) == "local"


@pytest.mark.parametrize(
    ("mode", "path", "key"),
    [("by-0", "/v1/chat/completions", ""), ("by-1", "/held/v1/chat/completions", HELD)],
)
def test_a_side_call_leaves_the_callers_key_behind(routed, upstream, mode, path, key):
    body = json.dumps(request_in("messages", LONG, model="claude-x")).encode()
    routed.post(body, f"{PATHS['messages']}?key={KEY}", mode=mode, budget=3000)
    assert {(call.path, key_of(call)) for call in upstream.side_calls} == {(path, key)}


@pytest.mark.parametrize(("model", "key"), [(MODEL, KEY), ("claude-x", ""), ("held-1", HELD)])
def test_a_replay_uses_the_operators_key_for_the_default_upstream_only(
    routed, upstream, model, key
):
    routed.command("replay", routed.chat(HELLO, {"model": model}).id)
    first, again = upstream.calls
    assert (again.path, key_of(again)) == (first.path, key)


def test_a_held_key_that_is_quoted_back_goes_no_further(routed, upstream):
    async def respond(call):
        return web.json_response({"error": {"message": f"Bad key {key_of(call)}."}}, status=401)

    upstream.respond = respond
    reply = routed.chat(HELLO, {"model": "held-1"})
    assert reply.error["message"] == "Bad key [redacted]."
    assert HELD not in json.dumps(routed.record(reply.id)) + routed.log
    assert "caller_key" in routed.chat(HELLO, {"model": "qwen3"}).headers["x-context-warning"]


def test_anthropics_key_is_not_sent_to_the_default_of_openai():
    claude = RouteOptions(url="http://127.0.0.1:1/v1", caller_key=True)
    routes = Routes("https://api.openai.com/v1", {"claude-*": claude})
    transport = HttpTransport(Timeouts(), b"")
    transport.check(routes.for_model("claude-x"), MESSAGES)
    with pytest.raises(BadRequest, match="--upstream"):
        transport.check(routes.for_model("cluade-x"), MESSAGES)


@pytest.mark.parametrize(
    ("route", "fault"),
    [
        ("key_env: UNSET_KEY", "UNSET_KEY"),
        (f"key_env: {HELD}", "not the key itself"),
        ("mode: widnow", "window"),
        ("model: other", "need a `provider`"),
    ],
)
def test_a_bad_route_stops_the_start(tmp_path, upstream, route, fault):
    (tmp_path / "config.yaml").write_text(f"routes: {{qwen: {{{route}}}}}")
    paths = ("--config", tmp_path / "config.yaml", "--data-dir", tmp_path)
    error = run("serve", "--upstream", upstream.url, *paths).stderr.decode()
    assert "routes.qwen" in error and fault in error and HELD not in error


async def test_a_front_end_with_no_key_for_openai_is_offered_echo():
    routes = Routes("https://api.openai.com/v1", {})
    assert routes.lists_only_echo(has_key=False) and not routes.lists_only_echo(has_key=True)
    assert not Routes("http://127.0.0.1:9/v1", {}).lists_only_echo(has_key=False)
    call = Call(routes.for_model("echo"), "models", {}, method="GET")
    listing = await (await EchoTransport(lambda: None).send(call)).read()
    assert [model["id"] for model in json.loads(listing)["data"]] == ["echo"]
