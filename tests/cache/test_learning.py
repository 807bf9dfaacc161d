"""What the cache learns from answers, with no proxy around it."""

import random
import re
import time
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.cache.entries import ENTRY, CachedAnswer, Entries
from proxy.cache.learning import examples
from proxy.cache.learning.agreement import Comparer
from proxy.cache.learning.checks import Check, Checks
from proxy.cache.learning.gist import gist_of
from proxy.cache.learning.suggestions import Learning
from proxy.cache.learning.wording import wording_of
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery
from proxy.core.scope import Scope
from proxy.stores.fallback import FallbackStore
from tests.support.cache import DATA, pairs

HANDBOOK = tomllib.loads((DATA / "handbook.toml").read_text("utf-8"))
OPENINGS = HANDBOOK["english"]["openings"]


class Store(FallbackStore):
    def get(self, key):
        return self.get_many([key])[0]

    def put(self, key, value, lifetime):
        self.put_many({key: value}, lifetime)


def query(question):
    return CacheQuery(Scope("tenant"), question.encode(), b"context", question, 99)


class Cache:
    def __init__(self):
        self.store = Store()
        self.learning = Learning(self.store, CacheOptions())

    def teach(self, question, answer):
        asked, unused = (
            query(question),
            dict.fromkeys(("id", "tenant", "user", "model", "mode"), ""),
        )
        entry = CachedAnswer(created=time.time(), question=question, body=answer.encode(), **unused)
        Entries(self.store).put(asked.scope.key(ENTRY, asked.request), entry, [], 99)
        self.learning.remember(asked, "", self.learning.compare(asked, answer, None))

    def answer(self, question):
        found = self.learning.suggest(query(question))
        return found.hit.entry.body.decode() if found and found.is_trusted else None


def taught(asks, answer):
    cache = Cache()
    for number, opening in enumerate(OPENINGS):
        cache.teach(opening.format(asks[number % len(asks)]), answer)
    return cache


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("language", HANDBOOK)
def test_a_stream_is_served_more_and_more_and_never_wrongly(language, seed):
    book, dice, cache, served = HANDBOOK[language], random.Random(seed), Cache(), []
    stream = [
        (opening.format(ask), subject["answers"])
        for subject in book["subjects"]
        for ask in subject["asks"]
        for opening in book["openings"]
    ]
    dice.shuffle(stream)
    for question, answers in stream:
        served.append(answer := cache.answer(question))
        assert answer in (None, *answers), question
        if not answer:
            cache.teach(question, dice.choice(answers))
    assert not any(served[:10])
    assert sum(map(bool, served[-40:])) >= 16


def test_a_group_never_answers_a_near_miss():
    english = ["{}", "I wonder: {}", "A question. {}", "Help: {}", "Sorry, {}", "Quickly: {}"]
    chinese = ["{}", "我想知道{}", "有个问题，{}", "帮帮忙，{}", "打扰了，{}", "还有，{}"]
    learned, wrong, cases = 0, [], pairs("near_misses.txt")
    for number, pair in enumerate(cases):
        stored, asked = pair[:: 1 if number % 2 else -1]
        forms, cache = chinese if re.search("[一-龥]", stored) else english, Cache()
        # The hardest answer to tell by: it repeats only a word that both questions have.
        both = sorted(wording_of(stored).subjects & wording_of(asked).subjects)[:1]
        for form in forms:
            cache.teach(form.format(stored), f"Our handbook explains {both} in its first chapter.")
        learned += bool(cache.answer(forms[4].format(forms[3].format(stored))))
        wrong += [pair] if cache.answer(asked) else []
    assert wrong == []
    assert learned > len(cases) / 2


@pytest.mark.parametrize(
    ("asks", "near_miss"),
    [
        (["reset my password", "change my password"], "reset someone's password"),
        (["reset her password", "reset a user's password"], "reset my password"),
        (["delete my photo", "remove my photo"], "delete my photos"),
        (["raise my cholesterol", "increase my cholesterol"], "raise my good cholesterol"),
        (["raise my good cholesterol", "raise my healthy cholesterol"], "raise my cholesterol"),
        (["send 100 euros", "transfer 100 euros"], "send 1000 euros"),
        (["fly from Berlin", "fly out of Berlin"], "fly to Berlin"),
        (["ship to Spain", "ship parcels to Spain"], "ship to France"),
        (["log out of Slack", "sign out of Slack"], "log in to Slack"),
        (["pay with a card", "pay by card"], "pay without a card"),
        (["convert miles to metres", "turn miles into metres"], "convert metres to miles"),
    ],
)
def test_what_a_varied_group_has_not_seen_is_refused(asks, near_miss):
    answer = f"The first chapter of our handbook is about {asks[0].split()[-1]}."
    cache = taught(asks, answer)
    assert cache.answer(f"I need to {asks[0]}, what are the steps?") == answer
    assert cache.answer(f"I need to {near_miss}, what are the steps?") is None


def test_a_qualifier_is_not_dropped_for_being_worded_in_several_ways():
    asks = ["dose aspirin for children", "dose children with aspirin", "give kids aspirin"]
    cache = taught(asks, answer := "Only a doctor should give aspirin to children.")
    assert cache.answer("I need to dose aspirin for children, what are the steps?") == answer
    assert cache.answer("I need to dose aspirin, what are the steps?") is None


def test_an_answer_that_repeats_a_detail_goes_only_to_questions_with_it():
    answer = "Reset the password on the login page, and follow the link in our email"
    cache = taught(["reset my password"], answer)
    cache.teach("I need to reset my password before surgery", f"{answer} before surgery")
    assert cache.answer("I need to reset my password before") == answer


def test_answers_with_the_same_words_in_another_order_are_not_confused():
    cache, asks = Cache(), ["replace tabs with spaces", "replace spaces with tabs"]
    for opening in OPENINGS:
        for ask in asks:
            cache.teach(opening.format(ask), f"Run the editor's command to {ask}.")
    for ask in asks:
        assert ask in cache.answer(f"I need to {ask}, what are the steps?")


def test_a_failure_is_passed_over_unless_it_met_almost_the_same_question():
    answer, failure = "Your password is reset on the login page.", "Sorry, something went wrong."
    cache, asked = taught(["reset my password"], answer), "I need help to reset my password"
    for question in ("I need a password", "Password help needed", "Reset my password for Slack"):
        cache.teach(question, failure)
    assert cache.answer(asked) == answer
    cache.teach(f"So {asked}", failure)
    assert cache.answer(asked) is None


def test_a_group_is_found_among_many_newer_questions_with_its_words(monkeypatch):
    monkeypatch.setattr(examples, "_BUCKET_SIZE", 8)
    cache, answer = Cache(), "The invoice is printed from the billing page."

    def crowd(things):
        for thing in things:
            cache.teach(f"Print {thing}", "No.")
            cache.teach(f"{thing} invoice", "No.")

    crowd(range(8))
    for question in ("How do I {}?", "Can I {}?", "Where do I {}?", "{}", "I {}, how?"):
        cache.teach(question.format("print an invoice"), answer)
    crowd(range(8, 16))
    assert cache.answer("Where can I print an invoice?") == answer


def test_a_yes_is_not_given_to_the_opposite_question():
    cache, answer = Cache(), "Yes, every transfer within the country is sent for nothing."
    for opening in ("", "Tell me, ", "I wonder, "):
        cache.teach(f"{opening}is a transfer free?", answer)
        cache.teach(f"{opening}is there a fee for a transfer?", answer.removeprefix("Yes, "))
    assert cache.answer("I wonder, tell me, is there a fee for a transfer?") not in (None, answer)


@pytest.mark.parametrize(
    "answer",
    [
        "Reset the password.",
        "Thank you for your message. An agent will be with you shortly.",
        "Sorry, I cannot help you to reset a password.",
        "The password service is temporarily unavailable, so try again later.",
        "Which password would you like to reset, and for which account?",
    ],
)
def test_short_generic_and_failed_answers_teach_nothing(answer):
    cache = taught(["reset my password"], answer)
    assert cache.answer("I need to reset my password, what are the steps?") is None


def test_an_answer_that_unrelated_questions_get_too_teaches_nothing():
    answer, asked = (
        "Check your password, and then write to our team.",
        "I need help to reset my password",
    )
    cache = taught(["reset my password"], answer)
    assert cache.answer(asked) == answer
    for question in ("Do you sell bread?", "Is the museum big?", "Who wrote Hamlet?"):
        cache.teach(question, answer)
    assert cache.answer(asked) is None


@pytest.mark.parametrize(
    ("one", "other", "verdict"),
    [
        ("Refunds reach your card in five days.", "In 5 days your card gets the refund.", "same"),
        ("A fee of 2% applies above £200.", "Above 200 pounds, a 2 percent fee applies.", "same"),
        ("Do so: 1. Scan the code. 2. Sign the form.", "Scan the code and sign the form.", "same"),
        ("Refunds reach your card in 5 days.", "Refunds reach your card in 5 weeks.", "different"),
        (
            "You can pay by cheque at a branch.",
            "You cannot pay by cheque at a branch.",
            "different",
        ),
        (
            "Tap Lock under the card's settings.",
            "Tap Unlock under the card's settings.",
            "different",
        ),
        (
            "Your parcel is sent with DHL by air.",
            "Your parcel is sent with UPS by air.",
            "different",
        ),
        (
            "A spare card is free for all members.",
            "A spare card is costly for all members.",
            "unsure",
        ),
        ("Die Karte ist im Ausland gültig.", "Die Karte ist im Ausland nicht gültig.", "different"),
        ("退款会在三天内退回到银行卡。", "银行卡会在3天内收到退回的退款。", "same"),
        ("会员订单可以在网上申请退货。", "会员订单不可以在网上申请退货。", "different"),
    ],
)
def test_answers_agree_when_they_say_the_same(one, other, verdict):
    gists = [gist_of(text, set()) for text in (one, other)]
    comparer = Comparer(gists, [])
    assert comparer.compare(*gists) == comparer.compare(*gists[::-1]) == verdict


@pytest.mark.parametrize(
    ("failed", "count", "accepted", "allowed"),
    [
        (0, 0, 0.02, (True, False)),
        (0, 100, 0.02, (True, True)),
        (1, 100, 0.02, (True, False)),
        (8, 100, 0.02, (False, False)),
        (8, 100, 0.15, (True, True)),
        (1, 100, 0, (False, False)),
    ],
)
def test_checks_decide_which_groups_are_served(failed, count, accepted, allowed):
    checks, asked = Checks(Store()), query("?")
    for is_firm, expected in zip((True, False), allowed, strict=True):
        for number in range(count):
            checks.add(asked, Check(0, number < failed, was_trusted=True), is_firm=is_firm)
        assert checks.allow(asked, accepted, is_firm=is_firm) == expected


@given(st.text(max_size=40), st.text(max_size=80))
def test_one_answer_to_any_text_teaches_nothing(question, answer):
    cache = Cache()
    cache.teach(question, answer)
    assert cache.answer(question) is None
