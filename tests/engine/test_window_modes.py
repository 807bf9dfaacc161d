"""`normal`, `window` and `lean`, and the counting that they rest on."""

import base64
import json
import struct
import zlib
from itertools import pairwise

import pytest

from tests.support.generated import requests_of
from tests.support.messages import (
    MODEL,
    assistant,
    calling,
    faults,
    prose,
    result,
    small_talk,
    system,
    tokens,
    user,
    whole_text,
)
from tests.support.planning import planned

QUESTION = user("What now?")


def turns_in(messages):
    return sum(message["role"] == "user" for message in messages) - 1


def test_the_sdk_holds_a_conversation_far_longer_than_the_window(start_proxy, upstream):
    proxy = start_proxy(config={"models": {"tiny*": {"window": "2k"}}})
    client, messages = proxy.sdk(mode="window"), [system("Be brief.")]
    for n in range(60):
        messages.append(user("We chose PostgreSQL." if n == 1 else prose(150, n)))
        answer = client.chat.completions.create(model="tiny-1", messages=messages)
        messages.append(assistant(answer.choices[0].message.content))
    prompts = [call.json["messages"] for call in upstream.calls]
    assert tokens(messages) > 9000
    assert all(tokens(prompt) < 1800 and not faults(prompt) for prompt in prompts)
    assert "We chose PostgreSQL." in whole_text(prompts[-1])
    assert sum(after[: len(before)] != before for before, after in pairwise(prompts)) < 20


def test_normal_sends_everything_until_it_overflows_then_drops_the_oldest(proxy):
    received = [system("Be brief."), *small_talk(40), QUESTION]
    assert proxy.chat(received, mode="normal").sent == received
    reply = proxy.chat(received, mode="normal", budget="1k")
    assert reply.sent == [received[0], *received[1 - len(reply.sent) :]]
    assert 400 < tokens(reply.sent) <= int(reply.headers["x-context-tokens-sent"]) <= 1000


@pytest.mark.parametrize("turns", [None, 1, 3])
def test_window_keeps_at_least_its_turns_and_fewer_than_twice_as_many(turns):
    least = turns or 10
    for earlier, received in enumerate(requests_of(small_talk(45))):
        kept = turns_in(planned(received, "window", turns=turns).sent)
        assert min(earlier, least) <= kept < 2 * least


def test_the_turns_header(proxy):
    assert turns_in(proxy.chat([*small_talk(8), QUESTION], mode="window", turns=2).sent) in (2, 3)


def test_window_keeps_decisions_and_drops_filler():
    kept = [
        "We chose PostgreSQL over MySQL.",
        "我们最终选择了微服务架构。",
        "The export must never include card numbers.",
        "预算不能超过五万元。",
    ]
    gone = ["嗯嗯", "haha ok", "Should we choose MongoDB?", "The weather is nice."]
    early = [m for text in kept + gone for m in (user(text), assistant("I see."))]
    sent = planned([*early, *small_talk(25), QUESTION], "window").sent
    assert [text for text in kept + gone if text in whole_text(sent)] == kept
    assert not faults(sent)


@pytest.mark.parametrize(
    ("asked", "reply"), [("Shall I cancel it?", "yes"), ("要取消吗？", "嗯嗯")]
)
def test_a_yes_that_answers_a_question_stays_with_it(asked, reply):
    early = [user("Hello"), assistant(f"I found it. {asked}"), user(reply), assistant("Done.")]
    text = whole_text(planned([*early, *small_talk(25), QUESTION], "window").sent)
    assert f"assistant: {asked}\nuser: {reply}" in text


def test_the_weights_of_importance_and_recency_can_be_set(start_proxy):
    def weighted(importance, recency):
        decisions = {"importance": importance, "recency": recency}
        return {"steps": [{"cut": {"turns": 1, "reserve": 0.05}}, {"decisions": decisions}]}

    proxy = start_proxy(config={"modes": {"firm": weighted(1, 0), "fresh": weighted(0, 1)}})
    old, new = "We decided that PostgreSQL 16 is required.", "My favourite colour is a dark green."
    received = [user(old), assistant("OK."), user(new), assistant("OK."), *small_talk(1), QUESTION]
    for mode, stays, goes in [("firm", old, new), ("fresh", new, old)]:
        text = whole_text(proxy.chat(received, mode=mode, budget=1000).sent)
        assert stays in text
        assert goes not in text


def test_lean_sends_the_system_prompt_and_the_current_turn(proxy):
    turn = [QUESTION, calling(("a", "look", {})), result("a", "found")]
    sent = proxy.chat([system("Be brief."), *small_talk(3), *turn], mode="lean").sent
    assert sent == [system("Be brief."), *turn]


def test_a_system_message_from_a_dropped_turn_joins_the_system_prompt():
    received = [
        system("Be brief."),
        *small_talk(1),
        system("Use French."),
        *small_talk(40),
        QUESTION,
    ]
    sent = planned(received, "normal", 1000).sent
    assert sent[0] == system("Be brief.\n\nUse French.")
    assert not faults(sent)


def test_a_long_tool_loop_keeps_its_task():
    received = [user("Fix the build.")]
    for n in range(40):
        received += [calling(("same", "run", {"n": n})), result("same", prose(80, n))]
    sent = planned(received, "normal", 800).sent
    assert (sent[0], sent[-2:]) == (received[0], received[-2:])
    assert not faults(sent)


def test_every_parallel_call_keeps_a_result_however_large():
    log = "\n".join(f"line {n}" for n in range(3000))
    calls = calling(*((name, "read", {}) for name in "abc"))
    received = [QUESTION, calls, result("a", log), result("b", "small"), result("c", log)]
    sent = planned(received, "normal", 600).sent
    assert sent[3] == received[3]
    for shortened in (sent[2]["content"], sent[4]["content"]):
        assert shortened.startswith("line 0\n")
        assert shortened.endswith("\nline 2999")
        assert "of 3000 not shown" in shortened


def test_a_default_cap_is_soft_and_a_budget_is_hard(proxy):
    received = [*small_talk(2), user(prose(20_000))]
    reply = proxy.chat(received, mode="window")
    assert reply.sent == received
    loop = [user("Read it."), calling(("a", "read", {})), result("a", prose(20_000))]
    reply = proxy.chat(loop, mode="window")
    assert reply.sent == loop
    assert "over the mode's cap (16000)" in reply.headers["x-context-warning"]

    for mode in ("window", "full"):
        refused = proxy.chat(received, mode=mode, budget=16_000)
        assert (refused.status, refused.forwarded) == (400, None)
        assert refused.error["code"] == "context_length_exceeded"
        assert "16000" in refused.error["message"]


def test_a_system_prompt_over_the_cap_does_not_cost_the_last_exchange():
    received = [system(prose(17_000)), user("Hi"), assistant("Cancel it?"), user("yes")]
    assert planned(received, "window").sent == received


def test_tool_schemas_and_reserved_output_count(proxy):
    received = [*small_talk(90), QUESTION]
    tools = [
        {"type": "function", "function": {"name": f"tool{n}", "description": prose(100, n)}}
        for n in range(30)
    ]

    def sent(**fields):
        return tokens(proxy.chat(received, {"model": "gpt-4", **fields}, mode="normal").sent)

    assert sent() == tokens(received) > 6000
    assert sent(tools=tools) < 8192 - 3000
    assert sent(max_tokens=4000) < 8192 - 4000


def picture(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    png = b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header))
    url = "data:image/png;base64," + base64.b64encode(png + bytes(2_000_000)).decode()
    return user([{"type": "image_url", "image_url": {"url": url}}])


def test_an_image_counts_by_its_pixels_and_not_its_bytes(proxy):
    def counted(message, model=MODEL):
        return int(proxy.chat([message], {"model": model}).headers["x-context-tokens-received"])

    assert counted(picture(64, 64)) < 300
    assert 1229 <= counted(picture(1024, 1024)) < 1500
    assert counted(picture(6000, 6000)) < 3100
    assert counted(picture(6000, 6000), "gpt-5.6") >= 36_000


def test_an_unknown_model_is_counted_high_and_never_refused_on_a_guess(proxy):
    chinese = [user("今天的会议讨论了明年华东地区的销售计划。" * 50)]
    known, unknown = (
        int(proxy.chat(chinese, {"model": model}).headers["x-context-tokens-received"])
        for model in (MODEL, "house-model")
    )
    assert unknown > 1.7 * known

    large = [user(prose(40_000))]
    reply = proxy.chat(large, {"model": "house-model"}, mode="normal")
    assert reply.sent == large
    assert "assumed window" in reply.headers["x-context-warning"]


def test_a_million_spaces_are_counted(proxy):
    received = [user(" " * 10**6 + "<|endoftext|>"), assistant("OK."), QUESTION]
    assert proxy.chat(received, mode="normal", budget=500).sent == [QUESTION]


@pytest.mark.parametrize("mode", ["normal", "window"])
def test_a_yes_keeps_its_question_when_the_answer_is_too_long_to_stay(mode):
    received = [QUESTION, assistant(f"{prose(3000)}. Shall I delete it?"), user("yes")]
    [sent] = planned(received, mode, 2000).sent
    assert "\nShall I delete it?\n" in sent["content"]


def test_a_long_system_message_is_carried_and_a_lost_one_is_reported():
    def outcome(words):
        rule = system(f"Never refund. {prose(words)}")
        return planned([*small_talk(1), rule, *small_talk(40), QUESTION], "normal", 2000)

    assert "Never refund." in outcome(300).sent[0]["content"]
    assert "no longer fit: 1" in outcome(1500).plan.warnings[0]


def test_a_long_run_of_full_stops_is_read_in_one_pass():
    received = [user("." * 300_000 + "x"), assistant("OK."), *small_talk(25), QUESTION]
    assert planned(received, "window").sent[-1] == QUESTION


@pytest.mark.parametrize("asked", [6000, 8192, 128_000])
def test_an_output_limit_gives_way_before_the_prompt_is_cut_to_scraps(proxy, asked):
    received = [*small_talk(50), QUESTION]
    reply = proxy.chat(received, {"model": "gpt-4", "max_tokens": asked}, mode="normal")
    lowered = json.loads(reply.forwarded)["max_tokens"]
    assert reply.sent == received
    assert 2048 <= lowered <= 8192 - tokens(received)
    assert f"lowered from {asked} to {lowered}" in reply.headers["x-context-warning"]


def test_an_output_limit_that_fits_beside_the_prompt_stays(proxy):
    reply = proxy.chat([QUESTION], {"model": "gpt-4", "max_tokens": 7000}, mode="normal")
    assert json.loads(reply.forwarded)["max_tokens"] == 7000
    assert "x-context-warning" not in reply.headers
