"""An index gives the same results however it was come by."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.body import digest
from proxy.core.conversation import Message, ToolCall
from proxy.engine.recall.packing import pack, restore
from proxy.retrieval import numbering, terms
from proxy.retrieval.contents import Contents
from proxy.retrieval.index import Index, index_of
from proxy.retrieval.numbering import numbered, terms_of
from proxy.retrieval.query import read_query
from proxy.retrieval.ranking import rank
from proxy.retrieval.reading import read
from proxy.retrieval.terms import word_list, words
from proxy.text.tokens import O200K
from tests.support.messages import prose

PIECES = [
    *("\n", "\n\n", " ", "? ", "。", "[2024-01-02 10:00] ", "Ann: ", "# Title\n", "| a | b |\n"),
    *("violin ", "violins ", "my cello ", "don’t — x² ", "les maisons élevées ", "книга "),
    *("我们昨天去了公园", "的", "한국어는 ", "ภาษาไทย", "हिन्दी ", "😀", prose(60), prose(500, 1)),
]
QUESTIONS = ["Which violin?", "maisonnettes", "昨天去了哪个公园？", "What did Ann say?", prose(20)]
texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@st.composite
def messages(draw):
    role, text = draw(st.sampled_from(["user", "assistant", "tool"])), draw(texts)
    calls = (
        (ToolCall("1", "read", draw(texts)),) if role == "assistant" and draw(st.booleans()) else ()
    )
    name = digest(repr((role, text, calls)).encode())
    return Message(role, (text,), name, O200K.count(text), 0, calls)


def results(index):
    rankings = [rank(index, read_query(question)) for question in QUESTIONS]
    ranked = [(each.order.tolist(), each.scores.tolist(), each.strength) for each in rankings]
    return list(index.passages), ranked, index.is_foreign_to("english")


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.lists(messages(), max_size=4)), max_size=5))
def test_growing_editing_and_storing_change_no_result(edits):
    history = []
    for taken_back, added in edits:
        history = history[: max(len(history) - taken_back, 0)] + added
        afresh = results(Index(Contents().extended(history, O200K), history))
        index = index_of(history, O200K)
        assert results(index) == afresh
        assert results(Index(restore(pack(index.contents, O200K), O200K), history)) == afresh


@given(messages())
def test_a_passage_gets_back_the_text_that_it_was_read_with(message):
    assert list(index_of([message], O200K).passages) == read(message, 0, None, O200K)


@given(st.lists(texts, max_size=4))
def test_a_text_and_a_question_number_their_words_alike(said):
    found, owners, *_ = numbered([word_list(text) for text in said])
    expected = [(term, at) for at, text in enumerate(said) for term in terms_of(words(text))]
    assert Counter(zip(found.tolist(), owners.tolist(), strict=True)) == Counter(expected)


@given(st.text(max_size=3) | st.text("’“—…²ſé\u00ad\u0301\u200d¨™😀中ก", max_size=3))
def test_a_few_signs_are_read_as_they_would_be_among_many(signs):
    text = f"{prose(20)} some{signs}thing {prose(20)}"
    quickly = word_list(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(terms, "_adds_only_signs", lambda _: False)
        assert quickly == word_list(text)


def test_a_vocabulary_that_is_always_full_changes_no_result(monkeypatch):
    history = [Message("user", (text,), digest(text.encode()), 50, 0) for text in PIECES]
    expected = results(Index(Contents().extended(history, O200K), history))
    monkeypatch.setattr(numbering, "_MOST_BYTES", 0)
    assert results(Index(Contents().extended(history, O200K), history)) == expected
