"""`agent`: tool loops shrink in rare batches, and keep what the next call needs."""

import json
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
    system,
    text_of,
    tokens,
    user,
    whole_text,
)
from tests.support.planning import planned
from tests.support.upstream import completion

TASK = user("Fix the failing import in the billing service.")


def listing(name, lines=30):
    body = (f"{n}: {prose(8, f'{name}{n}')}" for n in range(1, lines))
    return "\n".join([f"0: def handle_{name}():", *body])


def step(name, output=None, tool="read"):
    call = {**calling(("c", tool, {"path": f"src/{name}.py"})), "reasoning_content": f"On {name}."}
    return [call, result("c", output or listing(name))]


def steps(count, prefix="part"):
    return [message for n in range(count) for message in step(f"{prefix}{n}")]


def test_a_long_loop_through_the_sdk_is_cut_rarely(proxy, upstream):
    async def next_call(call):
        made = step(f"part{len(upstream.calls)}")[0]
        return completion(
            None, "tool_calls", tool_calls=made["tool_calls"], reasoning_content="Hm."
        )

    upstream.respond = next_call
    client, messages = proxy.sdk(mode="agent", budget="6k"), [system("You fix code."), TASK]
    tools = [{"type": "function", "function": {"name": "read"}}]
    for n in range(60):
        answer = client.chat.completions.create(model=MODEL, messages=messages, tools=tools)
        messages += [answer.choices[0].message.to_dict(), result("c", listing(f"part{n}"))]

    prompts = [call.json["messages"] for call in upstream.calls]
    for prompt, received in zip(prompts, requests_of(messages), strict=True):
        assert tokens(prompt) <= 6000
        assert not faults(prompt)
        assert text_of(prompt[1]).startswith(TASK["content"])
        assert prompt[-2:] == received[-2:]
        assert all(m["reasoning_content"] == "Hm." for m in prompt if m["role"] == "assistant")
    assert sum(after[: len(before)] != before for before, after in pairwise(prompts)) <= 6
    assert all(call.json["tools"] == tools for call in upstream.calls)


def test_the_record_says_what_ran_what_failed_and_which_names_were_seen():
    failure = "Traceback (most recent call last):\n  File x\nImportError: no module named ledger"
    received = [TASK, *step("first"), *step("check", failure, "run"), *steps(40)]
    record = text_of(planned(received, "agent", 12_000).sent[0])
    assert 'ran read {"path": "src/first.py"}\n' in record
    assert "-> failed: ImportError: no module named ledger" in record
    assert "handle_first" in record


def test_old_output_becomes_a_note_before_its_step_is_folded():
    outcome = planned([TASK, *steps(40)], "agent", 8000)
    notes = [
        m["content"] for m in outcome.sent if m["role"] == "tool" and "not shown" in m["content"]
    ]
    assert notes
    assert all("30 lines" in note and "source is intact" in note for note in notes)
    results = [m["content"] for m in outcome.sent if m["role"] == "tool"]
    assert results[: len(notes)] == notes


def test_a_read_that_was_made_again_goes_first():
    again = [message for n in range(40) for message in step("same", listing(f"version{n % 20}"))]
    reasons = [d.reason for d in planned([TASK, *again], "agent", 8000).plan.decisions]
    assert "superseded by a later result" in reasons
    assert reasons.count("bulky output of an old step") <= 1

    repeated = planned([TASK, *step("same") * 40], "agent", 8000)
    assert "repeated by a later result" in [d.reason for d in repeated.plan.decisions]
    assert repeated.sent[-1]["content"] == listing("same")


def test_the_task_and_later_instructions_stay_verbatim():
    later = ["Do not touch\nthe tests.", "改用 Python 3.12。", "Now update the docs."]
    received = [TASK]
    for n, instruction in enumerate(later):
        received += [*steps(15, f"round{n}x"), assistant("Done."), user(instruction)]
    sent = planned([*received, *steps(15)], "agent", 4000).sent
    text = whole_text(sent)
    places = [text.index(said) for said in (TASK["content"], *later)]
    assert places == sorted(places)
    assert not faults(sent)


def test_a_fresh_read_that_fits_stays_whole_even_over_the_default_cap():
    large = listing("large", 7000)
    outcome = planned([TASK, *steps(5), *step("large", large)], "agent")
    assert outcome.plan.tokens > 64_000
    assert outcome.sent[-1]["content"] == large


@pytest.mark.parametrize("form", ["lines", "json"])
def test_an_oversized_result_loses_whole_lines_or_elements(form):
    units = [f"src/a.py:{n}: value = {n * 7}" for n in range(4000)]
    output = "\n".join(units) if form == "lines" else json.dumps(units)
    short = planned([TASK, *steps(3), *step("hits", output)], "agent", 2000).sent[-1]["content"]
    kept = short.split("\n") if form == "lines" else json.loads(short)
    [gap] = [unit for unit in kept if unit not in units]
    assert "of 4000 not shown here; the source is intact" in gap
    assert (kept[0], kept[-1]) == (units[0], units[-1])


@pytest.mark.parametrize("label", ["Observation: ", ""])
def test_observations_in_user_messages(label):
    received = [system("Reply with one command."), TASK]
    for n in range(40):
        received += [
            assistant(f"Next.\n```\ncat src/part{n}.py\n```"),
            user(label + listing(f"part{n}")),
        ]
        if n == 5:
            received += [assistant("Waiting.\n```\nsleep 1\n```"), user("Leave the tests alone.")]
    sent = planned(received, "agent", 6000).sent
    assert text_of(sent[1]).startswith(TASK["content"])
    assert "user: Leave the tests alone." in text_of(sent[1])
    assert "ran cat src/part20.py" in text_of(sent[1])
    assert sent[-2:] == received[-2:]
    assert not faults(sent)

    received[-1] = user(label + listing("large", 3000))
    outcome = planned(received, "agent", 6000)
    assert text_of(outcome.sent[1]).startswith(TASK["content"])
    assert "of 3000 not shown" in text_of(outcome.sent[-1])
    assert outcome.plan.warnings
