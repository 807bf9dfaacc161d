"""`summary`: each span is read once, and a failing summariser costs nothing but a warning."""

import asyncio
import itertools
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import pytest
from aiohttp import web

from proxy.settings import load_settings
from proxy.stores.disk import DiskStore
from tests.support.generated import requests_of
from tests.support.messages import (
    assistant,
    calling,
    faults,
    prose,
    result,
    system,
    text_of,
    tokens,
    user,
    whole_text,
)
from tests.support.proxy import Proxy, eventually
from tests.support.upstream import completion

BUDGET = 2000
_keys = (f"sk-summary-{n:020}" for n in itertools.count())


def variant(**options):
    return {"steps": [{"cut": {"reserve": 0.2}}, {"summary": options}]}


@pytest.fixture(scope="module")
def _proxy(_server, tmp_path_factory):
    config = {
        "models": {"small": {"window": 1500}},
        "modes": {
            **load_settings(config=Path(__file__).parents[2] / "config/modes.yaml").modes,
            "foreground": variant(background=False),
            "impatient": variant(background=False, wait=0.2),
            "cheap": variant(background=False, model="small"),
        },
    }
    proxy = Proxy(_server, tmp_path_factory.mktemp("summary"), "--workers", "2", config=config)
    yield proxy
    proxy.stop()


@pytest.fixture
def ask(_proxy, upstream):
    """Sends a request as a tenant that no other test has, to an upstream that summarises."""
    key = next(_keys)

    async def respond(call):
        return completion(f"GIST-{len(upstream.side_calls)}." if call.purpose else "OK.")

    class WithoutLatecomers(list):
        """An earlier test's background summary may still be on its way."""

        def append(self, call):
            if call.headers["authorization"] >= f"Bearer {key}":
                super().append(call)

    upstream.respond, upstream.side_calls = respond, WithoutLatecomers()

    def ask(messages, mode="foreground", **options):
        return _proxy.chat(messages, **{"mode": mode, "budget": BUDGET, "key": key, **options})

    ask.key, ask.proxy = key, _proxy
    return ask


def chat(turns, seed=0):
    """Each turn has a label, by which what the summariser has read can be told."""
    messages = [system("Be brief.")]
    for n in range(turns):
        messages += [user(f"Turn-{n}: {prose(60, f'{seed} {n}')}"), assistant(prose(60, n))]
    return messages


def turns_read(upstream):
    return [int(n) for call in upstream.side_calls for n in re.findall(rb"Turn-(\d+)", call.body)]


def test_each_span_is_read_once_and_the_prefix_moves_only_at_a_cut(ask, upstream):
    prompts = [ask(received, "summary").sent for received in requests_of(chat(50))]
    assert all(tokens(prompt) <= BUDGET and not faults(prompt) for prompt in prompts)
    read = turns_read(upstream)
    assert read == list(range(len(read)))
    first_kept = int(re.search(r"Turn-(\d+)", whole_text(prompts[-1]))[1])
    assert len(read) >= first_kept > 30

    moves = [after for before, after in pairwise(prompts) if after[: len(before)] != before]
    assert [re.search(r"GIST-(\d+)", text_of(prompt[1]))[1] for prompt in moves] == [
        str(n + 1) for n in range(len(moves))
    ]
    assert len(moves) <= 7
    assert b"GIST-1." in upstream.side_calls[1].body


def test_a_system_prompt_that_varies_does_not_have_history_read_again(ask, upstream):
    for n, received in enumerate(requests_of(chat(40))):
        ask([system(prose(20 + n * 37 % 150)), *received[1:]], "summary")
    assert turns_read(upstream) == list(range(len(turns_read(upstream))))


def test_the_call_uses_the_callers_key_and_is_archived_with_its_request(ask, upstream):
    reply = ask([*chat(20), user("Next?")])
    [call] = upstream.side_calls
    assert (call.purpose, call.headers["authorization"]) == ("summary", f"Bearer {ask.key}")
    assert "Mark finished work as finished" in whole_text(call.json["messages"])
    assert reply.sent[-1] == user("Next?")
    ask.proxy.record(reply.id)
    listed = ask.proxy.command("log", "--json", "-n", "2")
    assert f'"parent": "{reply.id}"' in listed


def test_the_next_summary_is_ready_before_it_is_needed(ask, upstream):
    requests = iter(requests_of(chat(30)))
    while "GIST" not in whole_text(sent := ask(received := next(requests), "summary").sent):
        assert sent == received
        if tokens(received) > BUDGET * 0.85:
            eventually(lambda: upstream.side_calls)
    assert turns_read(upstream)[0] == 0


def test_with_the_background_off_nothing_is_written_ahead(ask, upstream):
    for received in requests_of(chat(13)):
        assert ask(received).sent == received
    assert tokens(received) > BUDGET * 0.8
    assert not upstream.side_calls


def test_repeats_and_concurrent_requests_share_one_call(ask, upstream):
    async def slowly(call):
        await asyncio.sleep(0.3 if call.purpose else 0)
        return completion("GIST.")

    upstream.respond = slowly
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: ask([*chat(20), user("Next?")]), range(16)))
    assert len(upstream.side_calls) == 1
    assert len({call.body for call in upstream.calls}) == 1


def test_another_history_or_scope_gets_its_own_summary(ask, upstream):
    history = [*chat(20), user("Next?")]
    ask(history)
    ask([*chat(20, seed=1), user("Next?")])
    ask([history[0], user(text_of(history[1]) + " Edited."), *history[2:]])
    for scope in ({"user": "ann"}, {"session": "s"}, {"task": "t"}, {"key": next(_keys)}):
        ask(history, **scope)
    ask(history, "impatient")
    assert len(upstream.side_calls) == 8
    assert len({text_of(call.json["messages"][1]) for call in upstream.calls}) == 8


BAD_ANSWERS = {
    "failed": lambda: web.json_response({"error": {"message": "POISON"}}, status=429),
    "empty": lambda: completion("<think>POISON</think> "),
    "was empty": lambda: completion("<think>POISON"),
    "cut off": lambda: completion("POISON and", finish="length"),
    "refused": lambda: completion("I'm sorry, but I can't help with POISON."),
    "too long": lambda: completion("POISON " + prose(900)),
}


@pytest.mark.parametrize("problem", BAD_ANSWERS)
def test_a_bad_summary_gives_way_to_a_digest_and_a_pause(ask, upstream, problem):
    async def respond(call):
        return BAD_ANSWERS[problem]() if call.purpose else completion("OK.")

    upstream.respond = respond
    history = chat(40)
    history[1] = user("We chose PostgreSQL.")
    reply = ask(history[:40])
    assert problem in reply.headers["x-context-warning"]
    assert "We chose PostgreSQL." in whole_text(reply.sent)
    assert "POISON" not in whole_text(reply.sent) + reply.headers["x-context-warning"]
    assert tokens(reply.sent) <= BUDGET

    calls = len(upstream.side_calls)
    assert "resting" in ask(history[:-1]).headers["x-context-warning"]
    assert len(upstream.side_calls) == calls


def test_a_late_summary_waits_for_the_next_cut(ask, upstream):
    written = []

    async def slow_at_first(call):
        if call.purpose:
            await asyncio.sleep(0 if written else 1)
            written.append(call)
        return completion("GIST.")

    upstream.respond = slow_at_first
    requests = requests_of(chat(30))
    late = ask(requests[15], "impatient")
    assert "not ready" in late.headers["x-context-warning"]
    eventually(lambda: written)
    assert ask(requests[16], "impatient").sent[:2] == late.sent[:2]
    assert "GIST" in whole_text(ask(requests[-1], "impatient").sent)
    assert turns_read(upstream) == sorted(set(turns_read(upstream)))


def test_history_is_chunked_for_a_smaller_summariser(ask, upstream):
    history = [*chat(30), user("Next?")]
    history[3] = user(f"Turn-1: {prose(3000)}")
    reply = ask(history, "cheap")
    assert "x-context-warning" not in reply.headers
    for call in upstream.side_calls:
        assert call.json["model"] == "small"
        assert tokens(call.json["messages"]) + call.json["max_tokens"] <= 1500
    assert turns_read(upstream) == list(range(len(turns_read(upstream))))


def test_a_summary_that_outgrows_its_size_is_condensed(ask, upstream):
    async def wordy(call):
        return completion("Short." if b"Shorten this summary" in call.body else prose(900))

    upstream.respond = wordy
    assert "\nShort.\n" in text_of(ask([*chat(20), user("Next?")]).sent[1])


def test_images_become_labels_and_a_tool_only_stretch_is_read(ask, upstream):
    image = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64,QUJD", "detail": "low"},
    }
    received = [user([image, {"type": "text", "text": "Look."}]), assistant("Seen."), user("Go.")]
    for n in range(30):
        received += [calling(("c", "run", {"n": n})), result("c", f"Turn-{n} {prose(80, n)}")]
    sent = ask(received).sent
    assert text_of(sent[0]).endswith("Go.")
    assert not faults(sent)
    read = b"".join(call.body for call in upstream.side_calls)
    assert b"Look. [image]" in read
    assert b"QUJD" not in read
    shown = [int(n) for n in re.findall(r"Turn-(\d+)", whole_text(sent))]
    assert turns_read(upstream) + shown == list(range(30))


def test_a_chinese_conversation_is_summarised_in_chinese(ask, upstream):
    turn = [user("我们来讨论明年华东地区的销售计划。" * 5), assistant("好的，请先说明预算。" * 5)]
    ask([*turn * 30, user("然后呢？")])
    assert "请用中文写" in whole_text(upstream.side_calls[0].json["messages"])


def test_a_long_reasoning_reply_brings_one_cut_and_not_two(ask, upstream):
    history = [*chat(12), user("Think."), {**assistant("Done."), "reasoning_content": prose(500)}]
    for more in ([user("A")], [user("A"), assistant("B"), user("C")]):
        assert "GIST-1" in whole_text(ask(history + more).sent)
    assert len(upstream.side_calls) == 1


def test_summary_and_recall_together(ask):
    history = chat(60)
    history[5] = user("The locker code is 4471.")
    sent = ask([*history, user("What is the locker code?")], "summary-recall", budget=4000).sent
    assert "GIST" in text_of(sent[1])
    assert "The locker code is 4471." in text_of(sent[-1])
    assert tokens(sent) <= 4000


def test_notes_on_a_document_are_written_once_and_step_down_to_fit(ask, upstream):
    async def respond(call):
        numbers = re.findall(r"§(\d+)\n", whole_text(call.json["messages"]))
        lines = "\n".join(f"§{n} covers {prose(8, n)}" for n in numbers)
        return completion(lines or "A lease.\n- Rent is due monthly.")

    upstream.respond = respond
    lease = "\n\n".join(f"# Part {n}\n\nTurn-{n} {prose(500, n)}" for n in range(20))
    received = [user(lease), assistant("Read."), *chat(2)[1:], user("When is rent due?")]
    ample, tight = (text_of(ask(received, "reader", budget=size).sent[0]) for size in (6000, 1500))
    assert all(": A lease.\n- Rent is due monthly." in text for text in (ample, tight))
    assert "§20 covers" in ample
    assert "§20 covers" not in tight
    assert turns_read(upstream) == list(range(20))


def test_the_store_never_unpickles(tmp_path):
    store = DiskStore(tmp_path / "store", 1 << 20)
    store.put("key", b"\x80\x04C\x03abc.")  # a pickle of b"abc"
    with sqlite3.connect(tmp_path / "store/cache.db") as database:
        database.execute("UPDATE Cache SET mode = 4")
    assert store.get("key") is None


def test_a_client_that_drops_its_oldest_turns_keeps_its_summary(ask, upstream):
    messages = chat(70)
    for turn in range(50, 70):
        sent = ask([messages[0], *messages[2 * turn - 79 : 2 * turn + 2]]).sent
        assert "GIST" in whole_text(sent)
    assert len(upstream.side_calls) <= 8
    assert turns_read(upstream) == sorted(set(turns_read(upstream)))


def test_a_summary_is_not_shared_with_a_history_that_only_ends_alike(ask, upstream):
    first = chat(40)[:-1]
    ask(first)
    before = len(upstream.side_calls)
    ask([*first[:21], user("Turn-10: something else"), *first[22:]])
    assert b"something else" in b"".join(call.body for call in upstream.side_calls[before:])
