"""Where a provider caches only at breakpoints, a rewrite leaves them where they will be read."""

import json
from itertools import pairwise

import pytest

from tests.support.dialects import CLAUDE, markers, planned_in, request_in, view
from tests.support.messages import assistant, calling, prose, result, small_talk, system, user

GPT = "gpt-5.6"
EPHEMERAL = {"type": "ephemeral"}
PROVIDERS = [
    ("messages", CLAUDE, "cache_control"),
    ("chat", f"anthropic/{CLAUDE}", "cache_control"),
    ("chat", GPT, "prompt_cache_breakpoint"),
    ("responses", GPT, "prompt_cache_breakpoint"),
]
FACTS = [
    each for n in range(6) for each in (user(f"Gate {n} opens with Wren-{n}7."), assistant("OK."))
]
HISTORY = [system(prose(600)), *FACTS, *small_talk(80)]


def marked(text, **marker):
    return [{"type": "text", "text": text, "cache_control": EPHEMERAL | marker}]


def marked_prefixes(dialect, body, field):
    """What the model reads up to each breakpoint."""
    key = "input" if dialect == "responses" else "messages"
    ends = [end for end, item in enumerate(body[key], 1) if markers(item, field)]
    prefixes = [view(dialect, body | {key: body[key][:end]}).messages for end in ends]
    return [[(each.role, each.parts) for each in prefix] for prefix in prefixes]


@pytest.mark.parametrize(("dialect", "model", "field"), PROVIDERS)
def test_each_turn_marks_what_the_last_one_wrote(dialect, model, field):
    messages, turns = list(HISTORY), []
    for n in range(6):
        messages.append(user(f"What does gate {n} open with?"))
        planned = planned_in(dialect, request_in(dialect, messages, model=model), "budget", 4000)
        assert planned.plan.added("question") and markers(planned.body, field) <= 4
        turns.append((planned.plan.cuts, marked_prefixes(dialect, planned.body, field)))
        messages.append(assistant("Let me see."))
    steady = [(old, new) for (cuts, old), (later, new) in pairwise(turns) if cuts == later]
    assert len(steady) >= 4
    for old, new in steady:
        assert old[-1] in new and len(new[-1]) > len(old[-1]) > 3


@pytest.mark.parametrize(
    ("dialect", "model"),
    [
        ("chat", "gpt-5.5"),
        ("responses", "gpt-5-mini"),
        ("chat", CLAUDE),
        ("messages", "local"),
        ("messages", GPT),
        ("responses", CLAUDE),
    ],
)
def test_no_marker_goes_to_a_model_that_may_reject_it(dialect, model):
    body = request_in(dialect, [*HISTORY, user("Gate 3?")], model=model)
    assert "cache" not in json.dumps(planned_in(dialect, body, "budget", 4000).body)


def test_a_tool_loop_is_cached_to_its_end():
    loop = [user("Gate 3?"), calling(("a", "read", {})), result("a", "Shut.")]
    sent = planned_in("messages", request_in("messages", HISTORY + loop), "budget", 4000).sent
    assert sent[-1]["content"][0]["cache_control"] == EPHEMERAL


@pytest.mark.parametrize("top_level", [False, True])
def test_the_callers_markers_count_towards_the_limit(top_level):
    tools = [{"name": name, "input_schema": {}, "cache_control": EPHEMERAL} for name in "ab"]
    fields = {"tools": tools[top_level:]} | ({"cache_control": EPHEMERAL} if top_level else {})
    messages = [*HISTORY[1:], user(marked("Gate 3?"))]
    body = request_in("messages", messages, system=marked("Be brief."), **fields)
    sent = planned_in("messages", body, "budget", 4000).body
    assert markers(body) == markers(sent) == 4
    assert markers(sent["messages"][-2]) and (sent["system"], sent["tools"]) == (
        body["system"],
        body["tools"],
    )


def test_no_short_lifetime_comes_before_a_long_one():
    body = request_in("messages", [*HISTORY, user(marked("Gate 3?", ttl="1h"))])
    sent = planned_in("messages", body, "budget", 4000).body
    assert markers(sent) == json.dumps(sent).count('"1h"') == 4


def test_openai_is_not_paid_to_cache_recalled_text():
    def options(**fields):
        body = request_in("chat", [*HISTORY, user("Gate 3?")], model=GPT, **fields)
        return planned_in("chat", body, "budget", 4000).body.get("prompt_cache_options")

    assert options() == {"mode": "explicit"}
    assert options(prompt_cache_options={"ttl": "12h"}) == {"ttl": "12h"}
    assert options(tools=[{"type": "function", "function": {"name": "read"}}]) is None
