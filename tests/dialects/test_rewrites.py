"""The promises hold in Responses and Messages, whose items are not one message each."""

import contextlib
import json
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.errors import BadRequest, CannotFit
from tests.support.dialects import (
    CLAUDE,
    PATHS,
    messages_faults,
    planned_in,
    recount,
    request_in,
    responses_faults,
    view,
)
from tests.support.generated import conversations, requests_of
from tests.support.messages import MODEL, assistant, calling, prose, result, small_talk, user

FAULTS = {"messages": messages_faults, "responses": responses_faults}
LOG = "\n".join(f"{n}: {prose(10, n)}" for n in range(400))
HISTORY = small_talk(20)


@pytest.mark.parametrize("dialect", FAULTS)
@settings(max_examples=30)
@given(
    messages=conversations(),
    mode=st.sampled_from(["normal", "window", "lean", "budget", "agent"]),
    budget=st.sampled_from([2500, 5000]),
)
def test_a_rewrite_is_valid_and_fits(dialect, messages, mode, budget):
    for each in requests_of(messages)[-3:]:
        body = request_in(dialect, each, vendor={"z": 1})
        try:
            planned = planned_in(dialect, body, mode, budget)
        except CannotFit:
            continue
        assert not FAULTS[dialect](planned.body)
        assert planned.body["vendor"] == {"z": 1}
        received, sent = view(dialect, body), view(dialect, planned.body)
        assert recount(planned.body) <= planned.plan.tokens <= budget
        assert received.question_text in sent.question_text


@pytest.mark.parametrize("dialect", FAULTS)
@settings(max_examples=20)
@given(messages=conversations())
def test_the_engine_sees_the_same_conversation_in_every_dialect(dialect, messages):
    def meaning(conversation):
        return [
            (each.role, each.parts, each.call_id, [call.name for call in each.calls])
            for each in conversation.messages
        ]

    other = view(dialect, request_in(dialect, messages))
    assert meaning(other) == meaning(view("chat", request_in("chat", messages)))


@pytest.mark.parametrize(
    ("dialect", "field"), [("messages", "system"), ("responses", "instructions")]
)
def test_a_dropped_instruction_joins_the_top_level_prompt(dialect, field):
    for own in ({}, {field: "Be brief."}):
        body = request_in(dialect, [*HISTORY, user("Now?")], **own)
        listed = body.get("input") or body["messages"]
        listed.insert(1, {"role": "system", "content": "Answer in French."})
        sent = planned_in(dialect, body, "lean").body
        assert view(dialect, sent)[0].text.split("\n\n") == [*own.values(), "Answer in French."]
        assert field in sent and view(dialect, sent).roles == "su"


def test_one_of_several_results_is_shortened_and_its_neighbours_stay_as_they_were():
    step = calling(("a", "read", {}), ("b", "read", {}))
    body = request_in("messages", [user("Look."), step, result("a", "ok"), result("b", LOG)])
    reminder = {"type": "text", "text": "<system-reminder>Keep a list.</system-reminder>"}
    blocks = body["messages"][-1]["content"]
    blocks[1]["is_error"] = True
    blocks.append(reminder)
    sent = planned_in("messages", body | {"model": "local"}, "normal", 800).sent
    assert sent[:2] == body["messages"][:2]
    first, second, third = sent[-1]["content"]
    assert (first, third) == (blocks[0], reminder)
    assert second["is_error"] and 500 < len(second["content"]) < len(LOG) / 4


def test_a_user_who_speaks_after_results_does_not_cost_the_model_those_results():
    body = request_in("messages", [user("Look."), calling(("a", "read", {})), result("a", LOG)])
    said = {"type": "text", "text": "Stop, and say hello."}
    body["messages"][-1]["content"].append(said)
    sent = planned_in("messages", body | {"model": "local"}, "lean", 500).sent
    assert sent[:2] == body["messages"][:2]
    shortened, remark = sent[2]["content"]
    assert "not shown" in shortened["content"]
    assert remark == said


def test_a_moved_cache_marker_does_not_make_a_message_new():
    marked = {"type": "text", "text": "Hello", "cache_control": {"type": "ephemeral"}}
    plain, other = (
        view("messages", {"model": CLAUDE, "messages": [user(content)]})
        for content in ("Hello", [marked])
    )
    assert plain.fingerprint(1) == other.fingerprint(1) and plain.tokens == other.tokens


def test_documents_count_as_their_text_and_files_do_not():
    def size(source):
        block = {"type": "document", "source": source}
        return view("messages", {"model": MODEL, "messages": [user([block])]}).tokens

    assert size({"type": "text", "data": prose(9000)}) > 9000
    assert size({"type": "base64", "data": "QUJD" * 500_000}) < 2000


def test_a_compaction_and_a_change_of_tools_outlive_a_cut():
    compaction = assistant([{"type": "compaction", "content": "So far.", "signature": "s"}])
    change = {"role": "system", "content": [{"type": "tool_removal", "tool": {"name": "old"}}]}
    messages = [compaction, user("First"), change, assistant("Yes."), *HISTORY, user("Now?")]
    sent = planned_in("messages", {"model": "local", "messages": messages}, "normal", 400).sent
    assert sent[0] == compaction and sent[2] == change
    assert [each["role"] for each in sent[1:4]] == ["user", "system", "assistant"]
    assert len(sent) < len(messages) / 2


def test_compacted_output_and_standing_items_are_replayed_whole_and_in_order():
    opening = [
        user("Kept by the provider."),
        {"type": "compaction", "encrypted_content": "x" * 200},
        {"type": "additional_tools", "role": "developer", "tools": []},
    ]
    ending = [{"type": "invented_tomorrow", "z": 1}, user("Now?"), {"type": "invented_later"}]
    body = {"model": MODEL, "input": [*opening, *HISTORY, *ending]}
    planned = planned_in("responses", body, "lean")
    assert planned.body["input"] == [*opening, *ending]
    assert planned.plan.tokens == view("responses", planned.body).tokens


def test_a_call_that_loses_its_reasoning_loses_its_id():
    items = [user("Go."), {"type": "reasoning", "id": "rs_1", "summary": []}]
    for n in range(12):
        call = {"id": "fc_1", "call_id": f"c{n}", "name": "read", "arguments": "{}"}
        output = {"type": "function_call_output", "call_id": f"c{n}", "output": prose(100, n)}
        items += [{"type": "function_call", **call}, output]
    sent = planned_in("responses", {"model": MODEL, "input": items}, "normal", 600).body
    assert len(sent["input"]) < len(items) and not responses_faults(sent)


def test_shell_output_is_shortened_in_its_own_shape():
    outcome = {"type": "exit", "exit_code": 1}
    run = {"stdout": LOG, "stderr": "failed", "outcome": outcome}
    items = [
        user("Test it."),
        {"type": "shell_call", "call_id": "c", "action": {"commands": ["make test"]}},
        {"type": "shell_call_output", "call_id": "c", "output": [run]},
    ]
    sent = planned_in("responses", {"model": MODEL, "input": items}, "normal", 500).body
    [short] = sent["input"][-1]["output"]
    assert short["outcome"] == outcome and "failed" in json.dumps(short)
    assert view("responses", sent).tokens <= 500


def jumble(choose, depth=0):
    """JSON that is made of the dialects' own words, in no sensible order."""
    kinds = "text message reasoning function_call function_call_output shell_call_output thinking"
    kinds += " tool_use tool_result compaction tool_addition additional_tools image document new"
    if depth and choose.random() < 0.3 * depth:
        return choose.choice([None, 7, "", " ", [], {}, "id", prose(80), "line\n" * 400])
    if depth % 2:
        return [jumble(choose, depth + 1) for _ in range(choose.randrange(4))]
    names = ["content", "output", "text", "call_id", "cache_control", "source", "stdout", "input"]
    value = {name: jumble(choose, depth + 1) for name in choose.sample(names, 3)}
    value |= {"type": choose.choice(kinds.split())} if choose.random() < 0.7 else {}
    return value | {"role": choose.choice(["user", "user", "assistant", "system"])}


@pytest.mark.parametrize("dialect", FAULTS)
def test_a_jumble_is_rewritten_or_refused(dialect):
    choose, rewrites = random.Random(0), 0
    key, model = ("input", "gpt-5.6") if dialect == "responses" else ("messages", "claude-opus-5-5")
    for _ in range(1500):
        items = [jumble(choose) for _ in range(choose.randrange(1, 4))]
        if dialect == "messages":
            items = [{"role": item["role"], "content": [item, jumble(choose)]} for item in items]
        items = choose.sample([*items, *HISTORY[:4]], len(items) + choose.randrange(5))
        mode = choose.choice(["lean", "normal", "budget", "agent", "deep"])
        # The final check refuses a list whose results follow no call.
        with contextlib.suppress(BadRequest):
            planned = planned_in(dialect, {"model": model, key: items}, mode, 500)
            rewrites += planned.plan.changes_anything
    assert rewrites > 100


@pytest.mark.parametrize(
    ("dialect", "fields", "named"),
    [
        ("responses", {}, "input"),
        ("responses", {"input": 7}, "input"),
        ("responses", {"input": [user("a"), "b"]}, r"input\[1\]"),
        ("responses", {"input": [user(7)]}, r"input\[0\].content"),
        ("responses", {"input": "a", "instructions": 7}, "instructions"),
        ("messages", {"messages": []}, "messages"),
        ("messages", {"messages": [{"role": "robot", "content": "a"}]}, r"messages\[0\].role"),
        ("messages", {"messages": [user("a")], "system": 7}, "system"),
    ],
)
def test_a_malformed_request_names_its_fault(proxy, dialect, fields, named):
    body = json.dumps({"model": MODEL, **fields}).encode()
    refused = proxy.post(body, PATHS[dialect], mode="normal")
    assert refused.status == 400 and re.search(named, refused.error["message"])
    assert proxy.post(body, PATHS[dialect], mode="full").forwarded == body
