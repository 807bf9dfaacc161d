"""What every mode promises, held on generated conversations."""

import contextlib
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.errors import BrokenPlan, CannotFit
from proxy.engine.step import Step
from proxy.modes.mode import Mode
from tests.support.generated import conversations, requests_of
from tests.support.messages import (
    assistant,
    calling,
    faults,
    prose,
    result,
    small_talk,
    system,
    text_of,
    tokens,
    user,
    whole_text,
)
from tests.support.planning import builtin_modes, planned

REWRITING = [name for name, mode in builtin_modes().items() if mode.rewrites]
budgets = st.sampled_from([150, 700, 1200, 2500, 6000])
FIELDS = {"vendor": {"z": 1, "a": [None]}, "temperature": 0.5}


def protected_size(received):
    """A generous bound on what cannot be cut: a result can shrink to a marker."""
    newest = max(n for n, message in enumerate(received) if message["role"] == "user")
    return tokens(received[:1]) + tokens([received[newest]]) + 100 + 60 * 3 + 40


@pytest.mark.parametrize("mode", REWRITING)
@settings(max_examples=40)
@given(messages=conversations(), budget=budgets)
def test_a_prompt_fits_is_valid_and_keeps_what_is_protected(mode, messages, budget):
    for received in requests_of(messages)[-4:]:
        try:
            outcome = planned(received, mode, budget, fields=FIELDS)
        except CannotFit:
            assert protected_size(received) > budget
            continue
        sent = outcome.sent
        assert tokens(sent) <= outcome.plan.tokens <= budget
        assert not faults(sent)
        assert list(outcome.body.items())[2:] == list(FIELDS.items())

        if received[0]["role"] == "system":
            assert sent[0] == received[0]
        else:
            assert sent[0]["role"] == "user"
        question = [message for message in received if message["role"] == "user"][-1]
        asked = [message for message in sent if message["role"] == "user"][-1]
        if mode in ("deep", "auto") and outcome.plan.conversation.question in outcome.plan.replaced:
            continue  # it may shorten a document there
        assert text_of(question) in text_of(asked)
        assert list(asked) == list(question)
        if isinstance(question["content"], list):
            assert [part for part in asked["content"] if part in question["content"]] == question[
                "content"
            ]
        if received[-1]["role"] == "tool":
            newest_call = [message for message in received if message["role"] == "assistant"][-1]
            assert [message for message in sent if message["role"] == "assistant"][
                -1
            ] == newest_call
        assert all(m.get("signature") == "s1" for m in sent if m.get("tool_calls"))


@pytest.mark.parametrize("mode", REWRITING)
@settings(max_examples=15)
@given(messages=conversations(), budget=budgets.filter(lambda budget: budget > 600))
def test_every_message_has_a_reason_that_matches_what_was_sent(mode, messages, budget):
    received = requests_of(messages)[-1]
    plan = planned(received, mode, budget).plan
    verdicts = {}
    for decision in plan.decisions:
        assert decision.reason
        if decision.action != "insert":
            verdicts |= dict.fromkeys(range(decision.start, decision.stop), decision.action)
    assert sorted(verdicts) == list(range(len(received)))
    assert sorted(n for n, action in verdicts.items() if action != "drop") == list(plan.kept)


@pytest.mark.parametrize("mode", REWRITING)
@settings(max_examples=15)
@given(messages=conversations(), budget=budgets.filter(lambda budget: budget > 600))
def test_quoted_text_cannot_close_its_wrapper(mode, messages, budget):
    for insert in planned(requests_of(messages)[-1], mode, budget).plan.inserts:
        opening, *inside, closing = insert.parts[0].split("\n")
        assert insert.place != "system"
        assert closing == opening.replace("<", "</")
        assert closing not in "\n".join(inside)


@pytest.mark.parametrize("mode", ["normal", "window", "summary", "agent"])
@settings(max_examples=25)
@given(messages=conversations(), budget=st.sampled_from([1200, 2500, 6000]))
def test_the_prefix_moves_only_at_a_cut_and_no_cut_is_undone(mode, messages, budget):
    outcomes = [planned(received, mode, budget) for received in requests_of(messages)]
    for before, after in pairwise(outcomes):
        assert after.plan.cuts[-1:] >= before.plan.cuts[-1:]
        squeezed = any(
            "to fit" in decision.reason for decision in before.plan.decisions + after.plan.decisions
        )
        if after.plan.cuts[-1:] == before.plan.cuts[-1:] and not squeezed:
            assert after.sent[: len(before.sent)] == before.sent


@pytest.mark.parametrize("mode", REWRITING)
@settings(max_examples=150)
@given(
    shape=st.lists(
        st.tuples(st.sampled_from("suuaacctt"), st.sampled_from([0, 30, 400, 2500])),
        min_size=1,
        max_size=20,
    ),
    budget=st.sampled_from([100, 600, 1500]),
)
def test_a_list_that_was_never_valid_is_fitted_or_refused(mode, shape, budget):
    makers = {
        "s": system,
        "u": user,
        "a": assistant,
        "c": lambda text: calling(("a", "read", {"text": text})),
        "t": lambda text: result("a", text),
    }
    received = [makers[kind](prose(words, n)) for n, (kind, words) in enumerate(shape)]
    with contextlib.suppress(CannotFit):
        assert tokens(planned(received, mode, budget).sent) <= budget


@pytest.mark.parametrize("mode", [name for name in REWRITING if name != "lean"])
def test_a_request_that_fits_is_left_alone(mode):
    received = [user("Look."), calling(("a", "read", {})), result("a", "text")]
    assert not planned(received, mode, 100_000).plan.changes_anything


@pytest.mark.parametrize(
    ("start", "stop", "complaint"),
    [
        (6, 7, "protected"),
        (4, 5, "parted a tool call"),
        (0, 1, "no user message opens"),
        (1, 2, "one role in a row"),
    ],
)
def test_a_step_that_breaks_a_promise_is_stopped(start, stop, complaint):
    class Careless(Step):
        def apply(self, plan, scene):
            return plan.drop(start, stop, "careless")

    received = [*small_talk(1), user("Look."), calling(("a", "read", {})), result("a", "text")]
    received += [assistant("Done."), user("Thanks.")]
    with pytest.raises(BrokenPlan, match=complaint):
        planned(received, Mode.model_construct(id="careless", steps=(Careless(),)))


LARGE = "\n".join(f"line {n}" for n in range(3000))
LOOK = calling(("a", "read", {}))
AWKWARD = {
    "a greeting first": [
        system("Be kind."),
        assistant("Hello!"),
        user("Look."),
        LOOK,
        result("a", LARGE),
    ],
    "a request after code": [
        *(user("Write it."), assistant("```\nx = 1\n```"), user("Look."), LOOK, result("a", LARGE))
    ],
    "a remark with a result": [
        *small_talk(30),
        user("Look."),
        LOOK,
        result("a", LARGE),
        user("Hurry."),
    ],
}


@pytest.mark.parametrize("mode", REWRITING)
@pytest.mark.parametrize("case", AWKWARD)
def test_a_result_that_the_model_has_not_seen_stays_with_its_task(mode, case):
    sent = planned(AWKWARD[case], mode, 2000).sent
    assert LOOK in sent
    assert all(
        text in whole_text(sent) for text in ("Look.", "line 0", text_of(AWKWARD[case][-1])[-9:])
    )
    assert tokens(sent) <= 2000


@pytest.mark.parametrize("mode", ["budget", "deep"])
@settings(max_examples=15)
@given(messages=conversations(), budget=st.sampled_from([4000, 6000]))
def test_what_precedes_the_last_exchange_moves_only_at_a_cut(mode, messages, budget):
    outcomes = [planned(received, mode, budget) for received in requests_of(messages)]
    for before, after in pairwise(outcomes):
        plans = before.plan, after.plan
        reasons = [decision.reason for plan in plans for decision in plan.decisions]
        is_squeezed = any(plan.replaced or plan.warnings for plan in plans)
        is_squeezed |= any("to fit" in reason for reason in reasons)
        if after.plan.cuts == before.plan.cuts and not is_squeezed:
            history = before.plan.kept.index(before.plan.conversation.question)
            assert after.sent[:history] == before.sent[:history]
