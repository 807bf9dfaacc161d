"""The real window and the real count: discovered, learned from refusals, or calibrated."""

import json
import secrets
from itertools import pairwise

import pytest
from aiohttp import web
from tokenizers import Tokenizer, models, pre_tokenizers

from proxy.text.tokens import O200K, dense_characters
from tests.support.dialects import PATHS, request_in, view
from tests.support.messages import assistant, prose, small_talk, tokens, user, whole_text
from tests.support.proxy import KEY, run
from tests.support.upstream import DONE, chunk, completion, streaming

LONG = [*small_talk(150), user("And now?")]
CHINESE = [
    role(f"第{n}次讨论：我们今天检查了仓库的库存，发现春季订单比去年增加了不少。")
    for n in range(150)
    for role in (user, assistant)
] + [user("结论是什么？")]


@pytest.fixture
def local():
    """The fields for a model that nothing is known of yet."""
    return {"model": f"local-{secrets.token_hex(4)}"}


def costly(messages):
    """The count of a vocabulary that spells Chinese out in bytes."""
    return tokens(messages) + 2 * dense_characters(whole_text(messages))


def llama_cpp(size, window):
    return {"type": "exceed_context_size_error", "n_prompt_tokens": size, "n_ctx": window}


def vllm(size, window):
    said = f"maximum context length is {window} tokens. Your prompt contains at least {window + 1}"
    return {"message": f"This model's {said} input tokens.", "code": 400}


def unhelpful(size, window):
    return {"message": "Your input exceeds the context window.", "code": "context_length_exceeded"}


def serve(upstream, window=10**9, count=tokens, error=llama_cpp):
    async def respond(call):
        size = count(call.json["messages"])
        if size > window:
            return web.json_response({"error": error(size, window)}, status=400)
        usage = {"usage": {"prompt_tokens": size, "completion_tokens": 1}}
        if call.json.get("stream"):
            last = f"data: {json.dumps({'choices': [], **usage})}\n\n".encode()
            return await streaming(call, chunk("OK.", "stop"), last, DONE)
        return web.json_response(json.loads(completion("OK.").body) | usage)

    upstream.respond = respond


@pytest.mark.parametrize("server", ["vllm", "llama.cpp", "older llama.cpp", "ollama"])
def test_the_window_is_discovered_once(proxy, upstream, local, server):
    name = local["model"]

    def running():
        loaded = any(probe.path == "/api/generate" for probe in upstream.probes)
        return {"models": [{"name": f"{name}:latest", "context_length": 3000}] * loaded}

    listed = [{"id": "other", "max_model_len": 99_000}, {"id": name, "max_model_len": 3000}]
    upstream.pages = {
        "vllm": {"/v1/models": {"data": listed}},
        "llama.cpp": {"/v1/models": {"data": [{"id": "a.gguf", "meta": {"n_ctx": 3000}}]}},
        "older llama.cpp": {
            "/v1/models": {"data": [{"id": "a.gguf", "meta": {"n_ctx_train": 99_000}}]},
            "/props": {"default_generation_settings": {"n_ctx": 3000}},
        },
        "ollama": {"/api/ps": running, "/api/generate": {"done": True}},
    }[server]
    assert proxy.chat(LONG, local).sent == LONG and not upstream.probes
    # Agents ask for more output than such a server could give.
    assert 900 < tokens(proxy.chat(LONG, local | {"max_tokens": 32_000}, mode="normal").sent) < 3000
    asked = len(upstream.probes)
    assert tokens(proxy.chat(LONG, local, mode="normal").sent) < 3000
    assert len(upstream.probes) == asked and len(upstream.calls) == 3


def test_the_served_window_wins_over_a_larger_configured_one(start_proxy, upstream):
    upstream.pages = {"/v1/models": {"data": [{"id": "qwen", "max_model_len": 3000}]}}
    proxy = start_proxy(config={"models": {"qwen": {"window": "64k"}}})
    assert tokens(proxy.chat(LONG, {"model": "qwen"}, mode="normal").sent) < 3000


@pytest.mark.parametrize("page", [[], {"data": 7}, {"data": [{"meta": {"n_ctx": True}}]}])
def test_nonsense_from_a_server_teaches_nothing(proxy, upstream, local, page):
    upstream.pages = dict.fromkeys(["/v1/models", "/props", "/api/ps"], page)
    assert proxy.chat(LONG, local, mode="normal").sent == LONG


@pytest.mark.parametrize("stream", [False, True])
def test_an_overflow_is_retried_and_both_attempts_are_archived(proxy, upstream, local, stream):
    serve(upstream, 3000)
    reply = proxy.chat(LONG, local | {"stream": stream}, mode="normal")
    assert reply.status == 200 and "x-context-warning" not in reply.headers
    refused, accepted = upstream.calls
    record = proxy.record(reply.id)
    first = proxy.record(record["parent"])
    assert (first["state"], first["status"], first["sent"]) == ("failed", 400, refused.json)
    assert (record["state"], record["sent"]) == ("complete", accepted.json)


def test_a_lesson_lasts_for_its_tenant_alone(start_proxy, upstream, local):
    proxy = start_proxy()
    serve(upstream, 3000)
    learned = proxy.chat(LONG, local, mode="normal").sent
    proxy.restart()
    serve(upstream)
    assert proxy.chat(LONG, local, mode="normal").sent == learned
    assert proxy.chat(LONG, local, mode="normal", key=KEY + "2").sent == LONG


@pytest.mark.parametrize("error", [llama_cpp, vllm])
def test_chinese_gets_through_a_costly_vocabulary(proxy, upstream, local, error):
    serve(upstream, 2048, costly, error)
    statuses = [
        proxy.chat(CHINESE[:end], local, mode="normal").status for end in range(101, 161, 2)
    ]
    assert set(statuses) == {200} and len(upstream.calls) <= len(statuses) + 2
    assert max(costly(call.json["messages"]) for call in upstream.calls[-20:]) > 1400


def test_an_error_without_figures_is_remedied_too(proxy, upstream, local):
    serve(upstream, 7000, error=unhelpful)
    assert proxy.chat(LONG, local, mode="normal").status == 200


def test_an_overflow_that_the_prompt_cannot_explain_teaches_nothing(proxy, upstream):
    serve(upstream, 0, error=unhelpful)
    assert proxy.chat(LONG, mode="normal", key=KEY + "3").status == 400
    serve(upstream)
    assert proxy.chat(LONG, mode="normal", key=KEY + "3").sent == LONG


def test_a_lesson_ends_when_the_server_gets_another_window(start_proxy, upstream, local):
    proxy = start_proxy()
    serve(upstream, 3000)
    assert proxy.chat(LONG, local, mode="normal").status == 200
    serve(upstream)
    upstream.pages = {"/props": {"default_generation_settings": {"n_ctx": 64_000}}}
    proxy.restart()
    assert proxy.chat(LONG, local, mode="normal").sent == LONG


def test_there_are_two_retries_at_most(proxy, upstream, local):
    serve(upstream, 0, error=unhelpful)
    reply = proxy.chat(LONG, local, mode="normal", headers={"idempotency-key": "k"})
    assert (reply.status, reply.error) == (400, unhelpful(0, 0))
    assert [call.headers.get("idempotency-key") for call in upstream.calls] == ["k", None, None]


@pytest.mark.parametrize("mode", ["full", "normal, observe"])
def test_a_mode_that_sends_the_request_as_it_is_relays_the_refusal(proxy, upstream, local, mode):
    serve(upstream, 3000)
    assert proxy.chat(LONG, local, mode=mode).error["n_ctx"] == 3000
    assert len(upstream.calls) == 1


def test_what_cannot_fit_the_real_window_is_refused_with_it(proxy, upstream, local):
    serve(upstream, 3000)
    error = proxy.chat([user(prose(5000))], local, mode="normal").error
    assert error["code"] == "context_length_exceeded" and "3000" in error["message"]
    assert len(upstream.calls) == 1


def test_an_overflow_is_remedied_in_another_dialect(proxy, upstream, local):
    async def respond(call):
        size = view("messages", call.json).tokens
        error = {"message": f"prompt is too long: {size} tokens > 3000 maximum"}
        return web.json_response({"error": error}, status=400) if size > 3000 else completion("")

    upstream.respond = respond
    body = json.dumps(request_in("messages", LONG, **local)).encode()
    assert proxy.post(body, PATHS["messages"], mode="normal").status == 200


@pytest.mark.parametrize(
    ("conversation", "count"),
    [(CHINESE, costly), (CHINESE, tokens), (LONG, lambda messages: 2 * tokens(messages))],
)
def test_usage_calibrates_the_estimate_and_then_leaves_it(
    proxy, upstream, local, conversation, count
):
    serve(upstream, count=count)
    replies = [
        proxy.chat(conversation[:end], local, mode="normal", budget=4000)
        for end in range(201, 241, 2)
    ]
    for reply in replies[2:]:
        assert 0.7 < count(reply.sent) / int(reply.headers["x-context-tokens-sent"]) <= 1.02
        assert "x-context-warning" not in reply.headers
    moves = sum(old.sent[0] != new.sent[0] for old, new in pairwise(replies[2:]))
    assert moves <= 2


def test_an_estimate_is_lowered_when_tools_are_most_of_the_prompt(proxy, upstream):
    tools = [{"type": "function", "function": {"name": "a", "description": prose(6000)}}]
    serve(upstream, count=lambda messages: tokens(messages) + O200K.count(json.dumps(tools)))
    fields = {"model": "claude-opus-9-1", "tools": tools}
    first, second = (proxy.chat(LONG[-21:], fields, mode="normal", key=f"{KEY}-t") for _ in "12")
    counts = [int(reply.headers["x-context-tokens-sent"]) for reply in (first, second)]
    assert counts[1] < 0.8 * counts[0]


def test_an_output_limit_that_the_model_refuses_is_lowered(proxy, upstream, local):
    async def respond(call):
        if call.json["max_tokens"] <= 8192:
            return completion("OK.")
        said = "max_tokens is too large: 32000. This model supports at most 8192 completion tokens."
        return web.json_response({"error": {"message": said}}, status=400)

    upstream.respond = respond
    reply = proxy.chat(LONG[-3:], local | {"max_tokens": 32_000}, mode="normal")
    assert reply.status == 200 and "to 8192" in reply.headers["x-context-warning"]


def test_a_silent_truncation_is_warned_of(proxy, upstream, local):
    serve(upstream, count=lambda messages: min(tokens(messages), 4096))
    assert "x-context-warning" not in proxy.chat(LONG[-81:], local).headers
    assert "counted 4096 input tokens" in proxy.chat(LONG, local).headers["x-context-warning"]
    streamed = proxy.chat(LONG, local | {"stream": True}, mode="normal")
    assert "truncated" in proxy.record(streamed.id)["warnings"][0]
    assert (
        proxy.chat(LONG, local, mode="normal").headers["x-context-tokens-received"]
        == (streamed.headers["x-context-tokens-received"])
    )


def test_a_models_own_tokenizer_counts(start_proxy, tmp_path):
    bytewise = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = Tokenizer(models.BPE({c: n for n, c in enumerate(bytewise.alphabet())}, []))
    tokenizer.pre_tokenizer = bytewise
    tokenizer.enable_truncation(10)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    options = {"tokenizer": str(tmp_path / "tokenizer.json")}
    proxy = start_proxy(config={"routes": {"bytes-*": options}})
    text = "仓库" * 100
    counted = proxy.chat([user(text)], {"model": "bytes-1"}).headers["x-context-tokens-sent"]
    assert 600 <= int(counted) < 610 and O200K.count(text) < 300


@pytest.mark.parametrize("content", [None, "{}"])
def test_a_bad_tokenizer_file_stops_the_start(tmp_path, upstream, content):
    if content:
        (tmp_path / "words.json").write_text(content)
    (tmp_path / "config.yaml").write_text("models: {qwen: {tokenizer: words.json}}")
    paths = ("--config", tmp_path / "config.yaml", "--data-dir", tmp_path)
    error = run("serve", "--upstream", upstream.url, *paths).stderr.decode()
    assert "models.qwen.tokenizer" in error and str(tmp_path / "words.json") in error
    assert "Traceback" not in error
