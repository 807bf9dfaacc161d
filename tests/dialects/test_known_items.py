"""A history reads the same however much of it was at hand, and only what is new is read."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.memo import Memo
from proxy.dialects import known_items
from proxy.dialects.registry import DIALECTS
from tests.support.dialects import request_in
from tests.support.messages import MODEL, assistant, calling, result, small_talk, system, user
from tests.support.planning import MODELS

LOOP = [user("Go."), calling(("a", "ls", {}), ("b", "pwd", {})), result("a", "x"), result("b", "y")]
HISTORY = [*small_talk(60, words=3), *LOOP, assistant("Done."), *small_talk(60, words=3, seed=1)]


def reading(name, messages):
    dialect = DIALECTS[name]
    request = dialect.parse(json.dumps(request_in(name, messages)).encode())
    return dialect.reading(request, MODELS.named(MODEL))


def forget_all(patch):
    patch.setattr(known_items, "_items", Memo(10_000))
    patch.setattr(known_items, "_stretches", Memo(10_000))


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=25)
@given(st.integers(0, 100), st.integers(130, len(HISTORY)), st.integers(0, 130), st.booleans())
def test_sliding_and_editing_change_no_reading(dialect, start, stop, edited, has_system):
    messages = [*HISTORY[:edited], user("Edited."), *HISTORY[edited + 1 : stop]][start:]
    messages = [system("Be brief.")] * has_system + messages
    reading(dialect, HISTORY).run()
    at_hand = reading(dialect, messages).run().conversation
    with pytest.MonkeyPatch.context() as patch:
        forget_all(patch)
        afresh = reading(dialect, messages).run().conversation
    assert (at_hand.messages, at_hand.readings) == (afresh.messages, afresh.readings)


def test_a_history_whose_start_is_dropped_keeps_its_later_stretches(monkeypatch):
    forget_all(monkeypatch)
    history = small_talk(500, words=3)
    whole = reading("chat", history)
    whole.run()
    monkeypatch.setattr(known_items, "_items", Memo(10_000))
    assert 0 < reading("chat", history[7:]).size < whole.size / 4
