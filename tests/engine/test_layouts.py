"""Requests are read by who speaks in them, whatever roles a client chose."""

import dataclasses
import json
from itertools import pairwise

import pytest
from hypothesis import given, settings

from tests.support.dialects import CLAUDE, planned_in
from tests.support.generated import requests_of
from tests.support.layouts import (
    ANSWER,
    DRAFT,
    RULE,
    TASK,
    TOOLS,
    agent_sessions,
    listing,
    status,
    step,
    steps,
)
from tests.support.messages import (
    MODEL,
    assistant,
    faults,
    prose,
    small_talk,
    system,
    text_of,
    tokens,
    user,
    whole_text,
)
from tests.support.planning import MODELS, planned

CUTTING = ["normal", "window", "summary", "agent"]
FILES = f"These are the files to edit:\n\nledger.py\n```\n{listing('ledger', 90)}\n```"


def added(outcome):
    return "\n".join(insert.parts[0] for insert in outcome.plan.inserts)


@pytest.mark.parametrize("mode", CUTTING)
@settings(max_examples=12)
@given(messages=agent_sessions())
def test_rules_task_and_answers_are_in_every_prompt_of_an_agent(mode, messages):
    requests = requests_of(messages)[4:]
    outcomes = [planned(received, mode, 4000, fields=TOOLS) for received in requests]
    for received, outcome in zip(requests, outcomes, strict=True):
        sent = outcome.sent
        assert all(text in whole_text(sent) for text in (RULE, TASK, ANSWER))
        assert tokens(sent) <= 4000
        assert faults(sent) <= faults(received)
        assert sent[0] == received[0]
        assert DRAFT not in added(outcome) and "Clock" not in added(outcome)
    assert outcomes[-1].plan.cuts
    for before, after in pairwise(outcomes):
        if after.plan.cuts[-1:] == before.plan.cuts[-1:]:
            assert after.sent[: len(before.sent)] == before.sent


@pytest.mark.parametrize(
    ("messages", "voices"),
    [
        ([user(status(1)), user(TASK), *step(0), user(status(2))], "nuati"),
        ([user(TASK), *step(0, "ask_user", {"question": "Which?"}, "The red one.")], "uah"),
        ([user(TASK), assistant("```\nls\n```"), user("Observation: a.py")], "uat"),
        ([user("Hello."), assistant("Hi."), user(f"<essay>\n{prose(9)}\n</essay>")], "uau"),
        ([user("Where is it?"), user("[Stay in character, and be brief.]")], "un"),
        ([user(FILES), assistant("Ok."), user(TASK)], "pau"),
        ([user(FILES), assistant("It sums the rows."), user(TASK)], "uau"),
    ],
)
def test_each_message_has_its_voice(messages, voices):
    assert planned(messages, "normal").plan.conversation.voices == voices


@pytest.mark.parametrize("mode", [*CUTTING, "budget", "lean"])
def test_pinned_files_stay_and_an_example_never_becomes_the_task(mode):
    example = [user("Rename greet()."), assistant("greet.py\n```\nhello()\n```")]
    repository = f"Here is a map of the repository.\n{listing('map', 20)}"
    head = [system("Edit files."), *example, user(repository), assistant("Ok.")]
    pinned = [user(FILES), assistant("Ok, these are the files.")]
    received = [*head, *small_talk(40), *pinned, *small_talk(30, seed=1), user(TASK)]
    sent = planned(received, mode, 4000).sent
    assert sent[: len(head)] == head
    assert FILES in whole_text(sent) and text_of(sent[-1]).endswith(TASK)
    assert tokens(sent) <= 4000 and not faults(sent)


def test_files_that_cannot_stay_are_named_in_a_warning():
    received = [*small_talk(3), user(FILES), assistant("Ok."), *small_talk(30), user(TASK)]
    assert "pinned did not fit" in planned(received, "normal", 1200).plan.warnings[0]


@pytest.mark.parametrize("mode", CUTTING)
def test_a_run_of_assistant_messages_is_cut(mode):
    lines = [{**assistant(prose(50, n)), "name": "abc"[n % 3]} for n in range(90)]
    sent = planned([user("Talk."), *lines, user("What was that?")], mode, 2000).sent
    assert sent[-4:-1] == lines[-3:]
    assert tokens(sent) <= 2000


@pytest.mark.parametrize(
    "ending",
    [
        [user("[Stay in character, and write two paragraphs.]")],
        [user("Stay in character, and write two paragraphs.")],
        [assistant("She frowns. It was"), user("[Continue your last message.]")],
    ],
)
def test_an_instruction_after_the_question_does_not_hide_it_from_recall(ending):
    told = [user("What is the cabin's door code?"), assistant("The cabin's door code is 7294.")]
    received = [*small_talk(30), *told, *small_talk(90, seed=1), user("The door code?"), *ending]
    assert "7294" in whole_text(planned(received, "budget", 900).sent)


@pytest.mark.parametrize("mode", ["window", "budget"])
def test_discarded_reasoning_is_never_quoted(mode):
    answer = f"<think>\n{DRAFT} for the ledger.\n</think>\nWe will use PostgreSQL for the ledger."
    received = [user("Pick one."), assistant(answer), *small_talk(90), user("The ledger uses?")]
    text = whole_text(planned(received, mode, 2500).sent)
    assert "PostgreSQL" in text and DRAFT not in text


def test_an_instruction_that_expires_is_not_revived():
    french = {**system("Answer in French."), "clear_at": "next_user_message"}
    messages = [user("Hello."), french, assistant("Bonjour."), *small_talk(60), user("Go on.")]
    body = {"model": CLAUDE, "max_tokens": 100, "messages": messages}
    assert "French" not in json.dumps(planned_in("messages", body, "window", 2000).body)


def responses_steps(count):
    for n in range(count):
        yield {"type": "function_call", "call_id": f"c{n}", "name": "read", "arguments": "{}"}
        yield {"type": "function_call_output", "call_id": f"c{n}", "output": listing(n)}


@pytest.mark.parametrize("mode", [*CUTTING, "budget"])
def test_a_late_result_keeps_its_call(mode):
    slow = {"type": "function_call", "call_id": "slow", "name": "build", "arguments": "{}"}
    late = {"type": "function_call_output", "call_id": "slow", "output": "built"}
    body = {"model": MODEL, "input": [user(TASK), slow, *responses_steps(30), late]}
    sent = planned_in("responses", body, mode, 3000).body["input"]
    assert slow in sent and sent[-1] == late and len(sent) < 30


def test_a_task_from_another_agent_stays():
    post = {"type": "agent_message", "author": "/root", "content": [{"text": TASK}]}
    body = {"model": MODEL, "input": [user(status(0)), post, *responses_steps(30)]}
    assert post in planned_in("responses", body, "agent", 3000).body["input"]


def test_a_tool_that_was_loaded_stays_loaded_in_later_turns():
    def pair(name, content):
        call = {"type": "tool_use", "id": name, "name": "find", "input": {}}
        answer = {"type": "tool_result", "tool_use_id": name, "content": content}
        return [assistant([call]), user([answer])]

    loads = pair("t", [{"type": "tool_reference", "tool_name": "report"}])
    rest = [each for n in range(30) for each in pair(f"t{n}", listing(n))]
    messages = [user("Find a tool."), *loads, assistant("Found."), user(TASK), *rest]
    tools = [{"name": "report", "input_schema": {}, "defer_loading": True}]
    body = {"model": CLAUDE, "max_tokens": 100, "messages": messages, "tools": tools}
    sent = planned_in("messages", body, "agent", 3000).sent
    assert "tool_reference" in json.dumps(sent) and len(sent) < 30
    assert all(one["role"] != two["role"] for one, two in pairwise(sent))


@pytest.mark.parametrize("mode", [*CUTTING, "budget", "lean"])
@pytest.mark.parametrize(
    "request_for_it",
    [
        "Write a summary of the conversation so far. It will replace the history.",
        "Checkpoint: condense this session for the model that resumes the work.",
        "请总结以上对话，供后续继续工作时使用。",
    ],
)
def test_a_request_for_compaction_gets_all_that_fits_the_model(mode, request_for_it):
    received = [*small_talk(150, words=300), user(request_for_it)]
    assert planned(received, mode).sent == received


@pytest.mark.parametrize(
    "question", ["Summarise the history of Rome.", "Give this chat a title that summarises it."]
)
def test_a_request_for_another_summary_keeps_the_cap(question):
    assert tokens(planned([*small_talk(60, words=300), user(question)], "window").sent) < 16_000


def test_a_transcript_too_long_to_compact_is_shortened_and_not_refused():
    instruction = system("Summarise the conversation, so that another agent can continue it.")
    transcript = user(f"{TASK}\n{listing('step', 900)}\nWrite the summary now.")
    outcome = planned([instruction, transcript], "agent", 3000)
    assert TASK in whole_text(outcome.sent) and "summary now" in whole_text(outcome.sent)
    assert "transcript" in outcome.plan.warnings[0]


def test_a_default_cap_leaves_room_above_a_large_system_prompt():
    received = [system(prose(15_000)), *small_talk(400), user("Go on.")]
    assert tokens(planned(received, "summary").sent[1:]) > 3000


def test_old_pictures_give_way_to_labels_in_batches():
    model = dataclasses.replace(MODELS.named(MODEL), max_images=10)
    messages, prompts = [user(TASK)], []
    for n in range(30):
        picture = {"type": "image_url", "image_url": {"url": f"https://pictures.test/{n}.png"}}
        messages += [*step(n, output="Captured."), user([picture])]
        prompts.append(planned(messages, "agent", model=model).sent)
        assert json.dumps(prompts[-1]).count(".png") <= 10
        assert prompts[-1][-1] == messages[-1]
    assert sum(after[: len(before)] != before for before, after in pairwise(prompts)) <= 5


def test_a_loss_is_in_the_response_the_record_and_both_logs(proxy):
    reply = proxy.chat(
        [user(TASK), *steps(0, 2), *step(2, output=listing(2, 900))], mode="agent", budget=2000
    )
    loss = "a tool result was shortened"
    assert loss in reply.headers["x-context-warning"]
    assert loss in json.dumps(proxy.record(reply.id))
    assert loss in proxy.command("log", "-n", "1")
    assert loss in proxy.log
