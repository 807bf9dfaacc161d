"""`auto` changes a request only when the window, a budget or the bill calls for it."""

import dataclasses
import json

import pytest

from proxy.core.model import Prices
from tests.engine.test_own_words import QUESTION, REPORT, lecture
from tests.support.dialects import planned_in, request_in
from tests.support.generated import requests_of
from tests.support.layouts import TASK, TOOLS, steps
from tests.support.messages import MODEL, assistant, tokens, user, whole_text
from tests.support.planning import MODELS, planned

HOSTED = MODELS.named(MODEL)


def sections(outcome):
    return {insert.section for insert in outcome.plan.inserts}


def why(outcome):
    return next(each.reason for each in outcome.plan.decisions if each.section == "shrink")


def bill(prompts):
    """In tokens at the full price, where a repeated prefix costs a tenth."""
    total, before = 0, []
    for prompt in prompts:
        shared = next(
            (n for n, (a, b) in enumerate(zip(prompt, before, strict=False)) if a != b), None
        )
        cached = tokens(before if shared is None else prompt[:shared])
        total, before = total + tokens(prompt) - 0.9 * cached, prompt
    return total


def test_a_chat_is_untouched_while_the_cache_is_cheaper_and_the_record_says_so(proxy):
    received = [*lecture(85), QUESTION]
    reply = proxy.chat(received, mode="auto")
    assert reply.sent == received
    assert "cache costs less" in proxy.command("show", reply.id)


def test_it_never_bills_much_more_wherever_the_chat_ends_and_far_less_in_the_end():
    requests = requests_of(lecture(170, asked=20))[::2]
    sent = [planned(received, "auto").sent for received in requests]
    first = next(n for n, prompt in enumerate(sent) if prompt != requests[n])
    assert bill(sent[: first + 1]) <= 1.05 * bill(requests[: first + 1])
    assert bill(sent[first:]) <= 0.8 * bill(requests[first:])


def test_a_model_with_no_price_is_shrunk_only_to_fit_its_window():
    received = [*lecture(200), QUESTION]
    roomy = planned(received, "auto", model=dataclasses.replace(HOSTED, prices=None))
    assert roomy.sent == received and "no price" in why(roomy)
    small = planned(received, "auto", model=dataclasses.replace(HOSTED, prices=None, window=32_768))
    assert "words" in sections(small) and "over the window" in why(small)


def test_it_acts_sooner_where_nothing_is_cached():
    uncached = dataclasses.replace(HOSTED, prices=Prices(1e-6, 1e-6, 1e-6, 1e-6))
    assert "lowers the bill" in why(planned([*lecture(85), QUESTION], "auto", model=uncached))


def test_one_conversation_is_a_chat_then_a_loop_then_a_chat_again():
    chat = [*lecture(40), user(TASK)]
    loop = [*chat, *steps(0, 40)]
    again = [*loop, assistant("Done."), *lecture(30, "later"), QUESTION]
    kinds = [sections(planned(each, "auto", 8000)) for each in (chat, loop, again)]
    assert ["record" in each for each in kinds] == [False, True, False]
    assert ["recall" in each for each in kinds] == [True, False, True]


def test_a_document_is_whole_if_it_fits_and_in_excerpts_if_not():
    received = [user(f"{REPORT}\n\nThe vault is in room 12.\n\n{REPORT}\n\nWhere is the vault?")]
    assert planned(received, "auto").sent == received
    shortened = planned(received, "auto", 3000)
    assert "room 12" in whole_text(shortened.sent) and shortened.plan.warnings


@pytest.mark.parametrize("fields", [{}, TOOLS])
def test_a_document_stays_whole_when_the_history_is_shrunk_to_save(fields):
    received = [*lecture(250), user(f"{REPORT * 3}\n\nTranslate this.")]
    outcome = planned(received, "auto", fields=fields)
    assert "lowers the bill" in why(outcome) and REPORT * 3 in whole_text(outcome.sent)
    before = planned([*received[:-1], QUESTION], "auto", fields=fields)
    after = planned([*received, assistant("Done."), QUESTION], "auto", fields=fields)
    assert before.sent[:-1] == outcome.sent[:-1] == after.sent[:-3]


@pytest.mark.parametrize(("turns", "added"), [(0, False), (6, True)])
def test_breakpoints_are_added_once_a_conversation_is_under_way(turns, added):
    body = request_in("messages", [*lecture(turns), user(REPORT[:9000])])
    assert ("cache_control" in json.dumps(planned_in("messages", body, "auto").body)) == added


def test_a_client_that_sets_its_own_breakpoints_is_left_alone():
    body = request_in("messages", [*lecture(6), QUESTION], cache_control={"type": "ephemeral"})
    assert not planned_in("messages", body, "auto").plan.changes_anything
