"""Words, stems and search within one language, in many scripts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.retrieval.languages import UNKNOWN, are_distinct, language_of
from proxy.retrieval.ranking import relevance_of
from proxy.retrieval.terms import stems, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("मेरी किताबें कहाँ हैं?", ["मेरी", "किताबें", "कहाँ", "हैं"]),
        ("தமிழ் மொழி", ["தமிழ்", "மொழி"]),
        ("كَتَبَ الدرســ", ["كتب", "الدرس"]),
        ("שָׁלוֹם", ["שלום"]),
        ("İstanbul'da за́мок", ["istanbul", "da", "замок"]),
        ("น้ำดี", ["น้ํา", "าดี", "น้ําดี"]),
        ("Cafe\u0301 Donau\u00addampfer", ["café", "donaudampfer"]),
    ],
)
def test_marks_stay_in_their_word_unless_they_are_optional(text, expected):
    assert words(text) == expected


@given(st.text())
def test_any_text_has_words_stems_and_a_language(text):
    found = words(text)
    assert all(found)
    assert all(stems(found))
    assert isinstance(language_of(found), str)


@pytest.mark.parametrize(
    ("question", "wanted", "other"),
    [
        ("किताबें कहाँ हैं?", "किताब मेज़ पर है।", "कुत्ता बाहर कहाँ है।"),
        ("Где мои книги?", "Я положил книгу на стол.", "Где собака?"),
        ("أين الكتاب؟", "وضعت كتابي على الطاولة.", "أين الكلب؟"),
        ("Πού είναι τα βιβλία;", "Έβαλα το βιβλίο εκεί.", "Πού είναι ο σκύλος;"),
        ("หนังสืออยู่ไหน", "ฉันวางหนังสือบนโต๊ะ", "สุนัขวิ่งเล่นในสวน"),
        ("Wo sind die Wohnungen?", "Meine Wohnung liegt oben.", "Wo sind die Hunde?"),
        ("Gdzie jest samochód?", "Szukam samochodu w garażu.", "Gdzie jest pies?"),
        ("Kitaplarım nerede?", "Kitapları masaya koydum.", "Köpek nerede?"),
        ("Où est l'ours ?", "J'ai vu un ours au zoo.", "Où est le chien ?"),
    ],
)
def test_a_word_is_found_in_its_other_forms_and_function_words_are_not(question, wanted, other):
    found, not_found = relevance_of(question, [wanted, other])
    assert found > 0.1 > not_found


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("What did 王小明 say about the café?", "english"),
        ("What is β decay?", "english"),
        ("useEffect 的 cleanup function 怎么写", "cjk"),
        ("私の注文番号は何ですか", "japanese"),
        ("Какой у меня номер заказа?", "cyrillic"),
        ("¿Cuál es mi número de pedido?", "spanish"),
        ("Wie lautet meine Bestellnummer?", "german"),
        ("Sipariş numaram kaç?", "turkish"),
        ("die casting tolerances", UNKNOWN),
        ("Beyoncé tickets Los Angeles", UNKNOWN),
        ("rows = load(path); total = sum(row.net for row in rows); print(total, x, y)", UNKNOWN),
        ("", UNKNOWN),
    ],
)
def test_the_language_of_a_short_text(text, language):
    assert language_of(words(text)) == language


def test_only_languages_that_can_be_told_apart_are_distinct():
    assert are_distinct("english", "german")
    assert are_distinct("cjk", "japanese")
    assert not are_distinct("danish", "norwegian")
    assert not are_distinct("english", UNKNOWN)
