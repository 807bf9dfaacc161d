"""Recall with an OpenAI-compatible embeddings endpoint."""

import pytest
from aiohttp import web

from tests.support.messages import assistant, prose, small_talk, text_of, user

REMARK = "Mein Hund heißt Bello."
HISTORY = [*small_talk(40), user(REMARK), assistant("Gut."), *small_talk(40, seed=1)]
ASKED = [*HISTORY, user("我的狗叫啥？")]


@pytest.fixture
def embedding_proxy(start_proxy, upstream):
    settings = {"url": upstream.url, "model": "polyglot", "api_key": "embedding-key"}
    return start_proxy(config={"embeddings": settings})


def answer_embeddings(upstream, reply):
    async def respond(call):
        return reply(call) if call.path.endswith("/embeddings") else await upstream.numbered(call)

    upstream.respond = respond


def polyglot(call):
    data = [
        {"index": at, "embedding": [3.0, 0.0] if "Hund" in text or "狗" in text else [0.0, 2.0]}
        for at, text in enumerate(call.json["input"])
    ]
    return web.json_response({"data": data[::-1]})


def test_the_endpoint_finds_what_words_cannot_and_sees_each_text_once(embedding_proxy, upstream):
    answer_embeddings(upstream, polyglot)
    first = embedding_proxy.chat(ASKED, mode="budget", budget=600)
    assert REMARK in text_of(first.sent[-1])
    calls = list(upstream.side_calls)
    assert {call.headers["authorization"] for call in calls} == {"Bearer embedding-key"}
    assert {(call.purpose, call.json["model"]) for call in calls} == {("embeddings", "polyglot")}

    assert embedding_proxy.chat(ASKED, mode="budget", budget=600).sent == first.sent
    embedding_proxy.chat([*HISTORY, user("狗呢？")], mode="budget", budget=600)
    embedding_proxy.chat([user("Short requests need none.")], mode="budget")
    assert [len(call.json["input"]) for call in upstream.side_calls[len(calls) :]] == [1]

    document = f"{prose(2000)}\n\n{REMARK}\n\n{prose(2000, 1)}\n\n我的狗叫啥？"
    assert REMARK in text_of(
        embedding_proxy.chat([user(document)], mode="deep", budget=700).sent[0]
    )


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (lambda call: web.json_response({"error": "no"}, status=500), "status 500"),
        (lambda call: web.json_response({"data": []}), "a vector for each text"),
    ],
)
def test_a_failing_endpoint_costs_a_warning_and_is_left_alone(
    embedding_proxy, upstream, reply, cause
):
    answer_embeddings(upstream, reply)
    asked, calls = [*HISTORY, user("Who is Bello?")], []
    for _ in range(2):
        answered = embedding_proxy.chat(asked, mode="budget", budget=600)
        assert REMARK in text_of(answered.sent[-1])
        assert cause in answered.headers["x-context-warning"]
        calls.append(len(upstream.side_calls))
    assert calls[1] <= 4
