"""A time that is relative to a message's date is spelled out beside its excerpt."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.core.body import digest
from proxy.core.conversation import Message
from proxy.retrieval.dates import Date
from proxy.retrieval.excerpts import excerpts
from proxy.retrieval.index import index_of
from proxy.retrieval.relative_dates import resolved
from proxy.text.tokens import O200K
from tests.support.messages import assistant, small_talk, user, whole_text

WEDNESDAY = Date("2024-01-03", 2024, 1, 3)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Yesterday I moved.", "2 January 2024"),
        ("It rained this morning.", "3 January 2024"),
        ("I fell the day before yesterday.", "1 January 2024"),
        ("We leave the day after tomorrow.", "5 January 2024"),
        ("It broke 5 days ago.", "29 December 2023"),
        ("I began two weeks ago.", "2 weeks before 3 January 2024"),
        ("We sailed last weekend.", "the weekend before 3 January 2024"),
        ("It came last Friday.", "the Friday before 3 January 2024"),
        ("I joined last month.", "December 2023"),
        ("We marry next year.", "2025"),
        ("我前天搬家了。", "2024年1月1日"),
        ("两个月前买的。", "2023年11月"),
        ("上周五到的。", "2023年12月29日"),
        ("下周出发。", "2024年1月3日之后的1周"),
        ("去年毕业。", "2023年"),
    ],
)
def test_a_relative_date_is_resolved(text, meaning):
    assert [each.meaning for each in resolved(text, WEDNESDAY)] == [meaning]
    among_others = f"[2024-01-03] Well, and so on and so forth. {text} And so on and so forth."
    assert f"means {meaning})" in quote([("user", among_others)]).text


@pytest.mark.parametrize(
    "text",
    [
        *("many years ago", "the last week of term", "next Friday", "last birthday"),
        *(
            "twenty-two years ago",
            "1.5 years ago",
            "二十三年前",
            "2020年前",
            "3月前交稿",
            "以前天天跑步",
        ),
    ],
)
def test_what_is_uncertain_is_left_alone(text):
    assert not resolved(text, WEDNESDAY)


def test_a_day_that_does_not_exist_resolves_nothing():
    assert not resolved("yesterday", Date("2023-02-31", 2023, 2, 31))


def quote(said, room=500):
    messages = [Message(role, (t,), digest(t.encode()), O200K.count(t), 0) for role, t in said]
    index = index_of(messages, O200K)
    order = np.arange(len(index.passages))
    return excerpts(index, order, room, O200K, lambda source: (source + 1, said[source][0]))


def test_only_dated_speech_is_explained():
    said = [("user", "I left today."), ("user", "[2024-01-03] Hello."), ("tool", "Built today.")]
    assert "means" not in quote(said).text


@given(
    st.lists(st.sampled_from(["I left yesterday", "Next month! " * 40, "去年毕业。"]), max_size=5),
    st.integers(0, 600),
)
def test_the_notes_are_within_the_room(texts, room):
    found = quote([("user", f"[2024-01-0{day}] {text}") for day, text in enumerate(texts, 1)], room)
    assert O200K.count(found.text) <= found.tokens <= room


def test_the_note_follows_the_words_as_they_were_said(proxy):
    said = "[2024-01-03] I adopted a tortoise last month. She is called Olive."
    chat = [user(said), assistant("Lovely."), *small_talk(80), user("When did I get the tortoise?")]
    sent = whole_text(proxy.chat(chat, mode="budget", budget=1000).sent)
    assert f'{said}\n("last month" means December 2023)\n' in sent
