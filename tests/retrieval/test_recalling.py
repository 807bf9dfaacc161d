"""What recall does when it is unsure or finds nothing, and with the arguments of tool calls."""

import pytest

from proxy.core.transcript import full_text
from tests.support.languages import english_talk
from tests.support.messages import (
    assistant,
    calling,
    prose,
    result,
    text_of,
    tokens,
    user,
)
from tests.support.planning import planned

FACT = "I am allergic to peanuts."
CHAT = [*english_talk(100), user(FACT), assistant("Noted."), *english_talk(100, seed=1)]


def recall_of(outcome):
    [insert] = [each for each in outcome.plan.inserts if each.section == "recall"]
    return insert


@pytest.mark.parametrize(
    ("question", "doubt"),
    [("Suggest a satay recipe.", "match is weak"), ("沙爹酱怎么做？", "another language")],
)
def test_when_unsure_the_room_is_filled_and_what_the_person_stated_comes_first(question, doubt):
    outcome = planned([*CHAT, user(question)], "budget", 4000)
    assert 3600 < tokens(outcome.sent) <= 4000
    assert FACT in text_of(outcome.sent[-1])
    assert doubt in recall_of(outcome).reason


def test_a_follow_up_with_no_match_is_only_told_that_history_was_cut():
    messages = [*CHAT, user("Name a quark."), assistant("Charm."), user("Is charm a heavy quark?")]
    outcome = planned(messages, "budget", 4000)
    assert "Earlier messages were left out" in text_of(outcome.sent[-1])
    assert not recall_of(outcome).quotes
    assert recall_of(outcome).tokens < 40


@pytest.mark.parametrize("said", [None, "Booking it now.", "Booking it.  \n", prose(2000)])
@pytest.mark.parametrize("question", ["Which seat did you book to Tromsø?", "靠窗的座位是几号？"])
def test_the_arguments_of_a_call_are_recalled(said, question):
    arguments = {"to": "Tromsø", "notes": "wanted:\nseat 靠窗座位", "number": "14F"}
    call = calling(("c1", "book", arguments)) | {"content": said}
    messages = [user("Go ahead."), call, result("c1", "ok"), assistant("Done."), *CHAT]
    outcome = planned([*messages, user(question)], "budget", 900)
    written = f"-> book({call['tool_calls'][0]['function']['arguments']})"
    assert written in text_of(outcome.sent[-1])
    assert tokens(outcome.sent) <= 900
    whole = full_text(outcome.plan.conversation[1])
    quotes = [quote for quote in recall_of(outcome).quotes if quote.message == 1]
    assert whole[quotes[-1].start : quotes[-1].stop] == written
