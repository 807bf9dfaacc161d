"""Rewordings match, and near misses never do."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.cache.matching.changing import changes_with_time, tells_the_present
from proxy.cache.matching.normalise import normalise
from proxy.cache.matching.question import read
from tests.support.cache import DATA, pairs

WORDS = "how do I what is the best way to my you not from a or and it 5 cat dog , ? 怎么 的 吗 猫"
QUESTIONS = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8).map(" ".join)


def matches(first, second):
    one, other = read(first), read(second)
    if one is None or other is None:
        return first == second
    return one.words == other.words


def test_near_misses_are_refused():
    assert [(a, b) for a, b in pairs("near_misses.txt") if matches(a, b) or matches(b, a)] == []


def test_rewordings_match():
    assert [
        (a, b) for a, b in pairs("rewordings.txt") if not (matches(a, b) and matches(b, a))
    ] == []


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("  Hi,  WHERE is my order,  please?? ", "where is my order"),
        ("Ｗｈｅｒｅ ｉｓ ｉｔ？", "where is it"),
        ("您好，请问 iPhone 怎么截图？谢谢！", "iphone怎么截图"),
        ("Hello!", "hello"),
        ("What is 5!", "what is 5!"),
        ('Find "A  b" with grep -E', 'find "A  b" with grep -E'),
    ],
)
def test_plain_forms(written, plain):
    assert normalise(written) == plain


@pytest.mark.parametrize(
    "text",
    ["Summarise: " + "word " * 80, "if x:\n    y()", "Translate: good morning", "润色：你好"],
)
def test_some_texts_match_only_exactly(text):
    assert read(text) is None


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("How and why did Rome fall?", ["how did rome fall", "why did rome fall"]),
        ("Is it open? If so, when?", ["is it open"]),
        ("What is the dose? What if she is pregnant?", []),
        ("Which laptop is best? Keep it cheap.", []),
    ],
)
def test_parts_of_a_question(text, parts):
    assert [part.plain for part in read(text).parts] == parts


def test_questions_whose_answer_changes():
    parts = (DATA / "changing.txt").read_text("utf-8").split("\n\n")
    changing, lasting = (part.splitlines()[1:] for part in parts)
    assert [question for question in changing if not changes_with_time(question)] == []
    assert [question for question in lasting if changes_with_time(question)] == []


@pytest.mark.parametrize(
    ("answer", "tells"),
    [
        ("The wait is currently 20 minutes.", True),
        ("Good news! Your parcel has been sent.", True),
        ("Son las 14:32.", True),
        ("您的订单已发货。", True),
        ("We open at 9:30.", False),
        ("If your card has been stolen, freeze it. How can I help you today?", False),
    ],
)
def test_answers_that_tell_the_present(answer, tells):
    assert tells_the_present(answer) == tells


def test_repeated_courtesies_take_no_time_to_read():
    assert read("x" + " please." * 36 + "x").plain.endswith("x")


@given(st.text(max_size=60) | QUESTIONS)
def test_any_text_matches_itself(text):
    assert matches(text, text)


@given(QUESTIONS, QUESTIONS)
def test_matching_goes_both_ways(first, second):
    assert matches(first, second) == matches(second, first)


@given(QUESTIONS, st.sampled_from(["zebra", "7", "never", "斑马"]), st.integers(0, 8))
def test_an_added_word_of_substance_is_a_miss(question, word, position):
    words = question.split()
    assert not matches(question, " ".join([*words[:position], word, *words[position:]]))
