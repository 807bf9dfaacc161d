"""`memory.model`: a model keeps facts up to date, as far as the user's own words bear it out."""

import asyncio
import json
import threading

import pytest

from tests.sources.test_remember import Returning
from tests.support.messages import user
from tests.support.proxy import eventually
from tests.support.upstream import completion


@pytest.fixture
def ann(start_proxy):
    config = {"memory": {"model": "small"}, "archive": {"allow_opt_out": True}}
    return Returning(start_proxy(config=config))


def tell(ann, said, *changes, released=None, **options):
    async def respond(call):
        if not call.purpose:
            return completion("You are a pilot.")
        if released:
            await asyncio.to_thread(released.wait, 20)
        return completion(f"```json\n{json.dumps(changes, indent=1)}\n```")

    ann.proxy.upstream.respond = respond
    reply = ann.proxy.chat([user(said)], mode="auto, remember", user=ann.name, **options)
    assert reply.status == 200


def test_facts_are_added_updated_and_forgotten_in_any_language(ann):
    ulm, bonn = "Ich wohne in Ulm", "bin nach Bonn gezogen"
    tell(ann, f"{ulm}, seit 2020.", {"do": "add", "fact": "Wohnt in Ulm.", "said": ulm})
    [fact] = eventually(lambda: ann.api("GET").json())
    assert (fact["text"], fact["source"], fact["said"]) == ("Wohnt in Ulm.", "model", ulm)

    tell(ann, f"Ich {bonn}.", {"do": "update", "number": 1, "fact": "Wohnt in Bonn.", "said": bonn})
    eventually(lambda: ann.facts == ["Wohnt in Bonn."])
    asked = ann.proxy.upstream.side_calls[-1].body.decode()
    assert '"small"' in asked and "1. Wohnt in Ulm." in asked and "pilot" not in asked

    tell(ann, "Vergiss meinen Wohnort.", {"do": "forget", "number": 1, "said": "Vergiss"})
    eventually(lambda: not ann.facts)
    assert "Bonn" not in str(ann.held)


def test_a_change_needs_the_users_words_and_no_answer_waits_for_it(ann):
    ann.api("POST", text="On the Gold plan.")
    tell(ann, "I am a private person.", archive="no-text")
    released = threading.Event()
    tell(
        ann,
        "I keep bees. My password is hunter2.",
        {"do": "add", "fact": "Is a pilot.", "said": "I am a pilot"},
        {"do": "remove", "number": 1, "said": "I keep bees."},
        {"do": "add", "fact": "Their password is hunter2.", "said": "My password"},
        {"do": "dance"},
        {"do": "add", "fact": "Keeps bees.", "said": "I keep bees."},
        released=released,
    )
    assert ann.facts == ["On the Gold plan."]
    released.set()
    eventually(lambda: ann.facts == ["On the Gold plan.", "Keeps bees."])
    [call] = ann.proxy.upstream.side_calls
    assert b"hunter2" not in call.body
