"""One unit of `working_memory` keeps as many long chats warm as the manual says."""

import json

import pytest

from benchmarks.speed.workloads import Crowd
from proxy.core.memo import Memo
from proxy.text.tokens import Vocabulary
from tests.support.planning import planned

_PART_OF_A_UNIT = 0.1


@pytest.mark.parametrize(("language", "in_a_unit"), [("en", 170), ("zh", 90)])
def test_chats_that_take_turns_are_not_counted_again(monkeypatch, language, in_a_unit):
    crowd = Crowd(int(in_a_unit * _PART_OF_A_UNIT), language)
    chats = [json.loads(body)["messages"] for body in crowd.openings()]
    # With no room, a chat drives out all that earlier tests left.
    monkeypatch.setattr(Memo, "scale", 0)
    planned(chats[0], "budget", 8000)
    monkeypatch.setattr(Memo, "scale", _PART_OF_A_UNIT)
    counted, count = [], Vocabulary.count
    monkeypatch.setattr(
        Vocabulary, "count", lambda self, text: counted.append(len(text)) or count(self, text)
    )

    def characters_counted_in_a_round():
        counted.clear()
        for messages in chats:
            planned(messages, "budget", 8000)
        return sum(counted)

    first, _, third = (characters_counted_in_a_round() for _ in range(3))
    assert third < first / 50
