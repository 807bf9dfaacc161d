"""Learned hits and their checks, as a caller and an operator meet them."""

import itertools
import json

from proxy.app.storage import Storage
from proxy.cache.options import STORE
from proxy.settings import Settings
from tests.support.cache import asker, behind, outcome, text
from tests.support.proxy import eventually
from tests.support.upstream import completion

TAUGHT = [
    "How do I reset my password?",
    "I need to reset my password",
    "I forgot my password, help",
    "Help me reset my password",
    "I want a password reset",
    "Steps to reset a forgotten password",
]
NEW = "I forgot my password and need to reset it"
ANOTHER = "I want help to reset my password"
ANSWERS = [
    "Choose Forgot password on the login page, and we will email you a link.",
    "On the login page, choose Forgot password. A link then comes by email.",
]
CHANGED = "Passwords are now changed only in person, at the front desk."


def answering(upstream, *answers, verdict=None):
    texts = itertools.cycle(answers)

    async def respond(call):
        if call.purpose:
            return completion(verdict if b"two answers" in call.body else "NO")
        return completion(next(texts))

    upstream.respond = respond


def teach(ask, upstream, **options):
    answering(upstream, *ANSWERS)
    replies = [ask(question, **options) for question in TAUGHT]
    assert not any(outcome(reply).startswith("hit") for reply in replies)
    return replies


def started(start_proxy, **cache):
    proxy = start_proxy(config={"cache": {"checked_share": 0} | cache})
    return proxy, asker(proxy)


def learned(proxy):
    return json.loads(proxy.command("cache", "stats", "--json"))["learned"]


def stored(proxy):
    with Storage(Settings(data_dir=proxy.data_dir)) as storage:
        store = storage.disposable(STORE)
        return {key: store.get(key) for key in store.keys("")}


def test_a_new_wording_gets_the_answer_that_its_neighbours_agree_on(start_proxy, upstream):
    proxy, ask = started(start_proxy)
    teach(ask, upstream)
    proxy.restart()
    reply = ask(NEW)
    assert (outcome(reply), text(reply) in ANSWERS) == ("hit-learned", True)
    assert proxy.record(reply.id)["cache"] == "hit-learned"
    assert sorted(behind(proxy, reply)) == sorted(TAUGHT)

    assert outcome(ask(NEW, user="someone else")) == "miss"
    assert outcome(ask(NEW, {"model": "gpt-5"})) == "miss"
    assert outcome(ask(NEW, headers={"Cache-Control": "max-age=0, no-store"})) == "miss"
    assert outcome(ask("I need to reset someone's password")) == "miss"


def test_learning_can_be_left_off(start_proxy, upstream):
    _, ask = started(start_proxy, match="similar")
    teach(ask, upstream)
    assert outcome(ask(NEW)) == "miss"


def test_a_share_is_checked_and_a_group_that_fails_is_dissolved(start_proxy, upstream):
    proxy, ask = started(start_proxy, checked_share=0.5, accepted_error_rate=0.9)
    teach(ask, upstream)
    before = learned(proxy)["checked"]
    assert [outcome(ask(NEW)) for _ in range(3)] == ["hit-learned", "check", "hit-exact"]

    answering(upstream, CHANGED)
    assert outcome(ask(ANOTHER)) == "hit-learned"
    checked = ask(ANOTHER)
    assert (outcome(checked), text(checked)) == ("check", CHANGED)
    assert outcome(ask("Help, I need a password reset")) == "miss"
    assert outcome(ask(TAUGHT[0])) == "hit-exact"
    assert (before, learned(proxy)["error_rate"]) == (0, 0.5)
    assert "1 of 2 learned hits" in proxy.command("cache", "stats")


def test_past_the_accepted_rate_nothing_learned_is_served(start_proxy, upstream):
    proxy, ask = started(start_proxy, checked_share=0.5)
    teach(ask, upstream)
    answering(upstream, CHANGED)
    assert [outcome(ask(NEW)) for _ in range(2)] == ["hit-learned", "check"]

    answering(upstream, "Invoices are downloaded from the billing page of your account.")
    for opening in ("How do I", "I need to", "Help me", "I want to", "Steps to"):
        ask(f"{opening} download an invoice")
    for opening in ("I need help to", "I want help to"):
        assert outcome(ask(f"{opening} download an invoice")) == "check"
    assert (learned(proxy)["held_back"], learned(proxy)["held_back_failed"]) == (2, 0)


def test_a_failed_answer_settles_no_check(start_proxy, upstream):
    proxy, ask = started(start_proxy, checked_share=1)
    teach(ask, upstream)
    answering(upstream, "Sorry, something went wrong. Please try again later.")
    assert (outcome(ask(NEW)), learned(proxy)["checked"]) == ("check", 0)


def test_observing_checks_every_learned_hit(start_proxy, upstream):
    proxy, ask = started(start_proxy)
    teach(ask, upstream, mode="cache, observe")
    assert outcome(ask(NEW, mode="cache, observe")) == "would-hit-learned"
    assert (learned(proxy)["checked"], learned(proxy)["failed"]) == (1, 0)


def test_the_judge_settles_whether_answers_agree(start_proxy, upstream):
    proxy, ask = started(start_proxy, judge="small-model")
    endings = (
        "await our note;look in your inbox;obey the prompts;use that form;watch for mail;type it"
    )
    answers = [f"Choose Forgot password, then {ending} today." for ending in endings.split(";")]
    for verdict, expected in (("NO", "miss"), ("YES", "hit-learned")):
        answering(upstream, *answers, verdict=verdict)
        for question in TAUGHT:
            count = sum("/example/" in key for key in stored(proxy))
            assert outcome(ask(question, user=verdict)) == "miss"
            eventually(lambda n=count: sum("/example/" in key for key in stored(proxy)) > n)
        assert outcome(ask(NEW, user=verdict, headers={"Cache-Control": "no-store"})) == expected
    assert {call.purpose for call in upstream.side_calls} == {"cache-judge"}


def test_what_was_learned_from_a_user_is_erased_with_them(start_proxy, upstream):
    proxy, ask = started(start_proxy, share_between_users=True)
    for erase in (("cache", "purge", "--user", "ann"), ("forget", "--user", "ann", "--yes")):
        teach(ask, upstream, user="ann")
        reply = ask(NEW, user="bob")
        assert outcome(reply) == "hit-learned"
        assert "password" not in json.dumps(proxy.record(reply.id)["notes"])
        proxy.command(*erase)
        assert stored(proxy) == {}
        assert outcome(ask(NEW, user="bob", headers={"Cache-Control": "no-store"})) == "miss"
    assert behind(proxy, reply) == [None] * len(TAUGHT)
