"""A phrase is found as a person would see it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.text.literal import Phrase, words_in


@pytest.mark.parametrize(
    ("phrase", "text", "shown"),
    [
        ("bill is late", "My BILL\n  is late.", "BILL\n  is late"),
        ("заказ из москвы", "Заказ из Москвы.", "Заказ из Москвы"),
        ("sao paulo", json.dumps({"city": "São Paulo"}), "São Paulo"),
        ("São Paulo", json.dumps(json.dumps({"city": "São\nPaulo"})), "São\nPaulo"),
        ("party 🎉", json.dumps("party 🎉"), "party 🎉"),
        ("table", r'He wrote "C:\table".', "table"),
        ("AT&T", "AT&amp;T bill", "AT&T"),
        ('don\'t say "no"', "ß… Don’t say “no”!", "Don’t say “no”"),
        ("strasse", "Die Straße hier", "Straße"),
        ("密码是 4471", "我的密码是：４４７１。", "密码是：４４７１"),
        ("密码是4471", "密码 是 4471", "密码 是 4471"),
        ("서울", "그는 서울에서 왔다", "서울"),
        ("the blue door", "at the **blue** door", "the **blue** door"),
        ("heron 8812", "Heron‑8812", "Heron‑8812"),
        ("Ann", "Planning with Ann's dog", "Ann"),
        ("c++", "C, then C++.", "C++"),
    ],
)
def test_how_it_is_written_makes_no_difference(phrase, text, shown):
    reading, start, stop = Phrase(phrase, whole=True).find(text)
    assert reading[start:stop] == shown


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("Ann", "planning the annual party"),
        ("45", "145, 450, 3.45 or 45.5"),
        ("$45", "45 days"),
        ("locker code", "Shut the locker. Code it later."),
        ("the rapist", "therapist"),
        ("कम", "कमी"),
        ("\u200b", "anything"),
    ],
)
def test_other_words_are_not_taken_for_it(phrase, text):
    assert not Phrase(phrase, whole=True).is_in(text)


def test_the_last_word_may_be_left_unfinished():
    assert Phrase("annual par", whole=False).is_in("the annual party")
    assert not Phrase("nual", whole=False).is_in("the annual party")


@given(st.text("abß1 _-.,'’\\n\"&;é\u0301İ密码ก्क🎉\n", max_size=30), st.data())
def test_a_text_that_holds_a_phrase_has_its_words_in_a_row(text, data):
    start, stop = sorted(data.draw(st.integers(0, len(text))) for _ in range(2))
    phrase = Phrase(text[start:stop], whole=False)
    if phrase.words and phrase.is_in(text):
        assert b" " + b" ".join(phrase.words) in b" " + b" ".join(words_in(text))
