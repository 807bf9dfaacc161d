"""The text layer's invariants, and the forms that it reads."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.body import digest
from proxy.core.conversation import Message
from proxy.retrieval.dates import stamps
from proxy.retrieval.embeddings import similarities, static_vectors
from proxy.retrieval.excerpts import excerpts
from proxy.retrieval.index import index_of
from proxy.retrieval.ranking import relevance_of
from proxy.retrieval.terms import terms
from proxy.text.passages import split
from proxy.text.sections import sections
from proxy.text.tokens import O200K
from tests.support.messages import prose

PIECES = [
    *("\n", "\n\n", "\r\n", " ", "   ", "\t", ". ", "? ", "。", "…", "/usr/bin", "12345", "😀"),
    *("# Title\n", "```\n", "| a | b |\n", "[2024-01-02 10:00] ", "Ann: ", "第3章 开始\n"),
    *("今天的天气很好，我们去公园散步", "Xylophone", "x" * 300, prose(50), prose(400)),
]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(text=texts, size=st.sampled_from([8, 40, 300]))
def test_pieces_fit_and_join_to_the_text(text, size):
    pieces = split(text, size, O200K)
    assert "".join(pieces) == text
    assert all(piece and O200K.count(piece) <= size for piece in pieces)


@given(text=texts)
def test_sections_tile_the_text(text):
    assert "".join(text[part.start : part.stop] for part in sections(text)) == text


@settings(max_examples=150)
@given(said=st.lists(texts, min_size=1, max_size=6), room=st.integers(0, 3000), seed=st.integers(0))
def test_excerpts_are_verbatim_and_never_larger_than_they_claim(said, room, seed):
    messages = [Message("user", (t,), digest(t.encode()), O200K.count(t), 0) for t in said]
    index = index_of(messages, O200K)
    order = np.random.default_rng(seed).permutation(len(index.passages))
    found = excerpts(index, order, room, O200K, lambda source: (source + 1, "user"))
    assert O200K.count(found.text) <= found.tokens <= room
    for passage in map(index.passages.__getitem__, found.chosen):
        assert said[passage.source][passage.start : passage.stop].strip() in found.text


def test_cuts_fall_at_natural_boundaries():
    code = "```python\n" + "x = 1\n\n" * 10 + "```\n"
    pieces = split(f"{prose(60)}\n\n{code}\n{prose(48)}\n# Next\n{prose(60)}", 90, O200K)
    assert any(code in piece for piece in pieces)
    assert pieces[-1].startswith("# Next")
    for sentence in ("Dr. Lee met J. Smith at 3.5 km. ", "他们在河边见了面，然后一起回家。"):
        assert all(
            piece.strip(" ").endswith(sentence.strip()) for piece in split(sentence * 30, 60, O200K)
        )


@pytest.mark.parametrize(
    ("heading", "title"),
    [
        ("## Part {}", "Part 2"),
        ("Part {}\n======", "Part 2"),
        ("{}. Terms of Use", "2. Terms of Use"),
        ("Chapter {}: Home", "Chapter 2: Home"),
        ("第{}章 回家", "第2章 回家"),
        ("def step{}(x):\n    # a comment", "def step2"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_headings_in_their_usual_forms(heading, title, end):
    text = "".join(f"{heading.format(n)}\n\nSome text.\n\n```\n# code\n```\n\n" for n in (1, 2, 3))
    found = sections(text.replace("\n", end))
    assert (len(found), found[1].title) == (3, title)


@pytest.mark.parametrize(
    "text",
    [
        "[2023/05/20 (Sat) 03:59] Hi",
        "[4:06 pm on 20 May, 2023] Hi",
        "(May 20th, 2023) Hi",
        "[20.05.2023, 22:42:04] Hi",
        "5/20/2023 10:15 - Hi",
        "2023-05-20T10:15:00Z Hi",
        "【2023年5月20日】Hi",
        "今天是2023年5月20日。Hi",
    ],
)
def test_date_stamps(text):
    [stamp] = stamps(text)
    assert (stamp.date[1:], text[stamp.stop :]) == ((2023, 5, 20), "Hi")


@pytest.mark.parametrize("text", ["I was born on 20 May 1990.", "[2023-13-45] Hi", "[see note 3]"])
def test_other_dates_are_no_stamps(text):
    assert not stamps(text)


def test_terms_are_stems_and_chinese_pairs():
    assert terms("The Runners were RUNNING") == ["runner", "run"]
    assert {"北京", "烤鸭", "gpt4"} <= set(terms("北京烤鸭和ＧＰＴ4"))


def test_relevance_orders_texts_by_how_they_bear_on_a_question():
    facts = ["The tax form is due.", "My dog is called Rex.", "We have a puppy.", ""]
    tax, dog, puppy, empty = relevance_of("What is my dog called?", facts)
    assert 1 >= dog > puppy > tax == empty == 0
    assert relevance_of("Anything?", []) == []
    assert relevance_of("", facts) == [0] * 4


def test_static_vectors_put_like_with_like():
    vectors = static_vectors(["my dog is ill", "the puppy is sick", "tax return", "", "\ud800"])
    same, near, far, empty, _ = similarities(vectors, vectors[0])
    assert same == pytest.approx(1)
    assert near > 0.5 > far
    assert empty == 0
