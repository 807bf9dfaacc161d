"""The cache, as a caller and an operator meet it."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest
from aiohttp import web

from tests.support.cache import QUESTION, asker, behind, outcome, text
from tests.support.messages import MODEL, assistant, calling, result, system, user
from tests.support.proxy import eventually
from tests.support.upstream import DONE, chunk, completion, streaming

REWORDED = "How can I reset my password?"
CALL = {"id": "c1", "type": "function", "function": {"name": "reset", "arguments": "{}"}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def test_each_tier_is_served_and_archived(proxy, ask):
    first = ask()
    assert outcome(first) == "miss"
    tiers = {QUESTION: "exact", "hi, how do i reset my password": "normalised", REWORDED: "similar"}
    for question, tier in tiers.items():
        reply = ask(question)
        assert (outcome(reply), reply.response.content) == (f"hit-{tier}", first.response.content)
    assert reply.headers["x-context-tokens-sent"] == "0"
    record = proxy.record(reply.id)
    matched = record["notes"]["cache"]
    assert (record["cache"], record["input_tokens"]) == ("hit-similar", None)
    assert matched["questions"] == [{"id": first.id, "question": QUESTION}]
    assert 0.5 < matched["score"] < 1
    assert outcome(ask("How do I reset my username?")) == "miss"


@pytest.mark.parametrize(("shared", "expected"), [(False, "hit-similar"), (True, "miss")])
def test_an_answer_to_two_questions_serves_the_first(start_proxy, shared, expected):
    ask = asker(start_proxy(config={"cache": {"share_between_users": shared}}))
    ask("What is a VPN, and how does it work?")
    assert outcome(ask("What is a VPN?")) == expected
    assert outcome(ask("What is a VPN? Why is it slow?")) == "miss"


def test_it_is_used_only_when_named(ask):
    ask(mode="window")
    assert outcome(ask(mode="window")) is None
    assert outcome(ask(mode="window, cache")) == "miss"
    assert outcome(ask(mode="Cache,WINDOW")) == "hit-exact"


@pytest.mark.parametrize(
    "change",
    [
        {"user": "someone else"},
        {"key": "sk-another-key"},
        {"mode": "lean, cache"},
        {"budget": 5000},
        {"path": "/v1/chat/completions?api-version=2"},
        {"headers": {"OpenAI-Project": "other"}},
        {"fields": {"model": "gpt-5"}},
        {"fields": {"response_format": {"type": "json_object"}}},
        {"fields": {"tools": [{"type": "function", "function": {"name": "reset"}}]}},
        {"fields": {"a_field_of_tomorrow": 1}},
        {"messages": [system("Use French."), user(QUESTION)]},
        {"messages": [user("I mean my router."), assistant("OK."), user(QUESTION)]},
        {"messages": [user(QUESTION) | {"name": "ann"}]},
    ],
)
def test_any_other_difference_is_a_miss(ask, change):
    ask()
    assert outcome(ask(**change)) == "miss"


def test_fields_without_effect_are_passed_over(ask):
    ask(fields={"temperature": 0, "seed": 1})
    fields = {"seed": 1, "metadata": {"trace": "7"}, "temperature": 0}
    assert outcome(ask(REWORDED, fields)) == "hit-similar"


def test_only_the_last_question_of_a_chat_is_compared(ask):
    history = [system("Answer in short sentences."), user("你好"), assistant("您好")]
    ask([*history, user("怎么开启自动续费")])
    assert outcome(ask([*history, user("请问如何开启自动续费？")])) == "hit-similar"
    assert outcome(ask([*history, user("怎么关闭自动续费")])) == "miss"


@pytest.mark.parametrize(
    "around",
    [
        lambda q: [user(q), calling(("c1", "look", "{}")), result("c1", "ok")],
        lambda q: [user("Go"), calling(("c1", "look", "{}")), result("c1", "ok"), user(q)],
        lambda q: [user([{"type": "text", "text": q}, IMAGE])],
        lambda q: [system("Translate each message into German."), user(q)],
        lambda q: [user("Classify this ticket. " * 20 + q)],
    ],
)
def test_some_requests_match_only_exactly(ask, around):
    ask(around(QUESTION))
    assert outcome(ask(around(QUESTION))) == "hit-exact"
    assert outcome(ask(around(REWORDED))) == "miss"


def test_a_tool_call_is_repeated_only_for_the_same_words(ask, upstream):
    async def respond(call):
        return completion(None, "tool_calls", tool_calls=[CALL])

    upstream.respond = respond
    ask()
    assert outcome(ask()) == "hit-exact"
    assert outcome(ask(REWORDED)) == "miss"


async def failure(call):
    return web.json_response({"error": {"message": "down"}}, status=500)


async def error_as_success(call):
    return web.json_response({"error": {"message": "down"}})


async def too_long(call):
    return completion("Half of an", "length")


async def refusal(call):
    return completion(None, refusal="No.")


async def nothing(call):
    return completion("")


async def cut_stream(call):
    return await streaming(call, chunk("Half of an", role="assistant"))


@pytest.mark.parametrize(
    "fault", [failure, error_as_success, too_long, refusal, nothing, cut_stream]
)
def test_only_complete_successes_are_stored(ask, upstream, fault):
    upstream.respond = fault
    ask(fields={"stream": fault is cut_stream})
    upstream.respond = upstream.numbered
    assert outcome(ask()) == "miss"


def test_a_hit_takes_the_form_that_is_asked_for(proxy, ask, upstream):
    client = proxy.sdk(mode="cache", user=ask.user)
    ask()
    with client.chat.completions.stream(model=MODEL, messages=[user(REWORDED)]) as stream:
        assert stream.get_final_completion().choices[0].message.content == "Answer 1."

    assert ask("Where is the shop?", {"stream": True}).response.content.endswith(DONE)
    whole = client.chat.completions.create(model=MODEL, messages=[user("Where's the shop?")])
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (
        "Answer 2.",
        "stop",
    )
    assert len(upstream.calls) == 2


def test_responses_and_messages_requests_use_it_too(proxy, ask):
    responses = proxy.sdk(mode="cache", user=ask.user).responses
    first = responses.create(model="echo", input=QUESTION)
    with responses.stream(model="echo", input=REWORDED) as stream:
        assert stream.get_final_response().id == first.id
    tools = [{"type": "mcp", "server_label": "mail", "server_url": "http://127.0.0.1:1"}]
    acting = responses.with_raw_response.create(model="echo", input=QUESTION, tools=tools)
    assert acting.headers["x-context-cache"] == "bypass"

    messages = proxy.sdk(anthropic.Anthropic, "", mode="cache", user=ask.user).messages
    options = {"model": "echo", "max_tokens": 500}
    with messages.stream(messages=[user(QUESTION)], **options) as stream:
        said = stream.get_final_text()
    again = messages.with_raw_response.create(messages=[user(REWORDED)], **options)
    assert (again.headers["x-context-cache"], again.parse().content[0].text) == (
        "hit-similar",
        said,
    )


def test_cache_control(ask):
    ask(headers={"Cache-Control": "no-store"})
    assert outcome(ask()) == "miss"
    assert outcome(ask(headers={"Cache-Control": "No-Cache"})) == "bypass"
    assert text(ask()) == text(ask(REWORDED)) == "Answer 3."
    assert outcome(ask(headers={"Cache-Control": "max-age=60"})) == "hit-exact"
    assert outcome(ask(REWORDED, headers={"Cache-Control": "max-age=0"})) == "miss"


def test_observe_records_hits_and_serves_none(ask):
    ask(mode="cache, observe")
    reply = ask(REWORDED, mode="cache, observe")
    assert (outcome(reply), text(reply)) == ("would-hit-similar", "Answer 2.")


def ask_together(ask, upstream, respond, count=6):
    async def slowly(call):
        await asyncio.sleep(0.5)
        return await respond(call)

    upstream.respond = slowly
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: ask(), range(count)))


def test_when_a_shared_call_fails_each_request_makes_its_own(ask, upstream):
    assert {reply.status for reply in ask_together(ask, upstream, failure)} == {500}
    assert len(upstream.calls) == 6


def test_a_caller_that_hangs_up_holds_up_nobody(proxy, ask, upstream):
    arrived = threading.Event()

    async def respond(call):
        upstream.respond = upstream.numbered
        stream = await streaming(call, chunk("Half", role="assistant"))
        arrived.set()
        await asyncio.sleep(60)
        return stream

    upstream.respond = respond
    client = proxy.sdk(mode="cache", user=ask.user)
    stream = client.chat.completions.create(model=MODEL, messages=[user(QUESTION)], stream=True)
    with ThreadPoolExecutor() as pool:
        arrived.wait()
        follower = pool.submit(ask)
        stream.close()
        assert text(follower.result(10)) == "Answer 2."


def test_workers_share_calls_and_entries_outlive_them(start_proxy, upstream):
    proxy = start_proxy("--workers", "2")
    ask = asker(proxy)
    replies = ask_together(ask, upstream, upstream.numbered, 12)
    assert {text(reply) for reply in replies} == {"Answer 1."}
    assert len(upstream.calls) == 1
    proxy.restart()
    assert outcome(ask(REWORDED)) == "hit-similar"


def test_match_and_lifetime(start_proxy):
    ask = asker(start_proxy(config={"cache": {"match": "normalised", "lifetime_hours": 2 / 3600}}))
    ask()
    assert outcome(ask(QUESTION.lower())) == "hit-normalised"
    assert outcome(ask(REWORDED)) == "miss"
    eventually(lambda: outcome(ask(QUESTION.lower())) == "miss")


def test_sharing_stays_within_a_tenant_and_is_erased_with_its_author(start_proxy):
    proxy = start_proxy(
        config={"cache": {"share_between_users": True}, "archive": {"allow_opt_out": True}}
    )
    ask = asker(proxy)
    assert ask(user="ann", archive="no-text").status == 200
    assert outcome(ask(user="ann")) == "miss"
    assert outcome(ask(user="bob")) == "hit-exact"
    shared = ask(REWORDED, user="bob")
    assert outcome(shared) == "hit-similar"
    assert QUESTION not in json.dumps(proxy.record(shared.id)["notes"])
    assert behind(proxy, shared) == [QUESTION]
    assert outcome(ask(user="bob", key="sk-another-key")) == "miss"
    assert proxy.command("cache", "purge", "--user", "ann") == "Erased 1 entry.\n"
    assert outcome(ask(user="bob")) == "miss"
    proxy.command("forget", "--user", "ann", "--yes")
    assert behind(proxy, shared) == [None]
    proxy.command("forget", "--user", "bob", "--yes")
    assert outcome(ask(REWORDED, user="ann")) == "miss"


def test_a_judge_decides_borderline_pairs(start_proxy, upstream):
    ask = asker(start_proxy(config={"cache": {"judge": "small-model"}}))

    async def respond(call):
        if not call.purpose:
            return await upstream.numbered(call)
        if b"account" in call.body:
            return await failure(call)
        return completion("Yes." if b"passphrase" in call.body else "NO")

    upstream.respond = respond
    ask("How do I reset the password of router 5?")
    for _ in range(2):
        assert outcome(ask("How do I reset the passphrase of router 5?")) == "hit-judged"
    [call] = upstream.side_calls
    assert (call.purpose, call.json["model"]) == ("cache-judge", "small-model")

    for settled in ("How do I reset the password of router 6?", "What is a comet?"):
        assert outcome(ask(settled)) == "miss"
    assert len(upstream.side_calls) == 1
    assert outcome(ask("How do I reset the name of router 5?")) == "miss"
    undecided = ask("How do I reset the account password of router 5?")
    assert (outcome(undecided), len(upstream.side_calls)) == ("miss", 3)
    assert "judge" in undecided.headers["x-context-warning"]


def test_a_judge_leaves_no_words_of_a_forgotten_user_in_anothers_record(start_proxy, upstream):
    proxy = start_proxy(config={"cache": {"judge": "small-model", "share_between_users": True}})
    ask = asker(proxy)
    ask("How do I reset the passphrase of router 5?", user="ann")
    proxy.record(ask("How do I reset the password of router 5?", user="bob").id)
    assert b"passphrase" in upstream.side_calls[0].body

    proxy.command("forget", "--user", "ann", "--yes")
    assert "cache-judge" in proxy.command("log", "--json")
    assert "passphrase" not in proxy.command("export")


def test_commands(start_proxy):
    proxy = start_proxy()
    ask = asker(proxy)
    first, second = ask(), ask("How do I order?\x1b[2J", user="ann")
    proxy.record(ask(REWORDED).id)

    stats = json.loads(proxy.command("cache", "stats", "--json"))
    assert (stats["entries"], stats["requests"], stats["hits"]) == (2, 3, 1)
    assert "1 of 3 requests" in proxy.command("cache", "stats")
    listed = json.loads(proxy.command("cache", "list", "--json"))
    assert [entry["id"] for entry in listed] == [second.id, first.id]
    shown = proxy.command("cache", "list", "--search", "ORDER")
    assert second.id in shown
    assert first.id not in shown
    assert "\x1b" not in shown

    assert b"No entry has the id" in proxy.run("cache", "purge", first.id, "typo").stderr
    assert proxy.command("cache", "purge", first.id) == "Erased 1 entry.\n"
    assert outcome(ask(REWORDED)) == "miss"
    assert proxy.command("cache", "purge") == "Erased 2 entries.\n"


@pytest.mark.parametrize("question", ["What time is it?", "Where is my order?", "我的订单到哪了"])
def test_a_question_about_what_changes_is_not_replayed(ask, question):
    assert [outcome(ask(question)) for _ in range(2)] == ["bypass", "bypass"]
    for material in ([system("Translate each message."), user(question)], f"Rewrite: {question}"):
        assert [outcome(ask(material)) for _ in range(2)] == ["miss", "hit-exact"]


def test_an_answer_that_tells_the_present_is_not_replayed(ask, upstream):
    async def respond(call):
        return completion("Gold is at $2,400 right now.")

    upstream.respond = respond
    assert [outcome(ask("What does gold cost?")) for _ in range(2)] == ["miss", "miss"]


def test_what_changes_may_be_given_a_short_life(start_proxy):
    ask = asker(start_proxy(config={"cache": {"changing_lifetime_seconds": 2}}))
    ask()
    assert [outcome(ask("Where is my order?")) for _ in range(2)] == ["miss", "hit-exact"]
    eventually(lambda: outcome(ask("Where is my order?")) == "miss")
    assert outcome(ask()) == "hit-exact"
