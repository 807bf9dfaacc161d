"""Reading only the new part of a request gives what reading it all would."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.core.body import digest
from proxy.core.errors import BadRequest
from proxy.core.threads import SMALL
from proxy.dialects.splitting import splitting
from tests.support.messages import prose, small_talk, user

SPACINGS = st.sampled_from([{}, {"indent": 1}, {"separators": (",", ":")}])
ADDITIONS = st.lists(
    st.lists(
        st.sampled_from([user("a"), user("]"), user("cut \ud83d"), user(prose(3000))]), max_size=2
    ),
    max_size=5,
)


def split(data, key):
    return splitting(data, key).run()


@given(st.integers(0, 9), SPACINGS, ADDITIONS, st.booleans())
def test_each_turn_splits_as_if_it_were_the_first(seed, spacing, additions, decoy):
    first = messages = small_talk(12, words=150, seed=seed)
    for turn, added in enumerate([[], *additions]):
        messages = messages + added
        # The same items in another field must not be taken for the list.
        request = {"copy": messages} if decoy else {}
        request |= {"messages": first if decoy else messages, "turn": [turn]}
        data = json.dumps(request, **spacing).encode()
        fields, items, digests, body = split(data, "messages")

        expected = json.loads(data.replace(b"\\ud83d", b"\\ufffd"))
        assert {name: json.loads(bytes(value)) for name, value in fields.items()} == expected
        assert [json.loads(bytes(item)) for item in items] == expected["messages"]
        assert body.head + body.separator.join(body.items) + body.tail == data
        assert list(digests) == [digest(item) for item in body.items]


def test_only_the_new_part_counts_as_work():
    messages = small_talk(200, words=150, seed="work")
    data = json.dumps({"messages": messages}).encode()
    assert splitting(data, "messages").size > SMALL
    split(data, "messages")
    longer = json.dumps({"messages": [*messages, user("More.")]}).encode()
    assert splitting(longer, "messages").size <= SMALL
    assert len(split(longer, "messages").items) == 401
    with pytest.raises(BadRequest, match=f"byte {len(longer) - 2}"):
        split(longer[:-2] + b"}}", "messages")


@given(st.integers(0, 59), st.sampled_from(["#", "a longer change"]))
def test_a_change_anywhere_in_the_history_is_seen(place, change):
    messages = small_talk(30, words=150, seed="edits")
    split(json.dumps({"messages": messages}).encode(), "messages")
    messages[place] = messages[place] | {"content": change + messages[place]["content"][1:]}
    messages.append(user("More."))
    _, items, digests, _ = split(json.dumps({"messages": messages}).encode(), "messages")
    assert [json.loads(bytes(item)) for item in items] == messages
    assert list(digests) == [digest(json.dumps(each).encode()) for each in messages]


def test_a_changed_last_message_leaves_the_rest_known():
    messages = small_talk(200, words=150, seed="again")
    split(json.dumps({"messages": [*messages, user("One question.")]}).encode(), "messages")
    asked_again = json.dumps({"messages": [*messages, user("Another.")]}).encode()
    assert splitting(asked_again, "messages").size <= SMALL
