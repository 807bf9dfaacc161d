"""A question or an answer as clauses of words, with the figures and names in it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proxy.cache.matching.english import DIGITS, spelled_out
from proxy.cache.matching.normalise import HAN, plain_forms
from proxy.retrieval.terms import STOP_WORDS, stems

_NEGATION = re.compile(
    "not|no|never|none|nothing|nobody|neither|nor|without|unable"
    r"|nicht|kein\w{0,2}|pas|jamais|non|não|nunca|niet|geen|не|нет|нельзя|.*(?:ない|ません)"
    "|[并从绝还尚]?(?:[不没未](?!过$|来$|错$|同$).{0,2}|无法?|无需|别|勿|请勿|禁止)|.不[了到上]"
)
_CLAUSE_END = re.compile(rf"[.,;:!?]+(?:\s+|$|(?=[{HAN}]))|(?<=[{HAN}])[.,;:!?]+|\n|\bbut\b")
_LIST_MARK = re.compile(
    r"^[ \t]*(?:[-*•#]+|\d{1,2}[.)])(?!\d)[ \t]*|\*\*|(?<=[:.]) \d\.(?= [A-Z])", re.MULTILINE
)
_SIGNED = re.compile(r"([$€£¥])(\d+(?:[.,]\d+)*)|(?<=\d)%")
_SIGNS = {"$": "dollars", "€": "euros", "£": "pounds", "¥": "元"}
_LETTER = rf"[^\W{HAN}]"
_WORD = re.compile(rf"[{HAN}]+|{_LETTER}+(?:[.,:/@-]{_LETTER}+)*(?:\+\+|#)?|'s\b|[$€£¥%+*/<=^]")
_CHINESE = re.compile(f"[{HAN}]")
_CAPITALISED = re.compile(rf"(?:(?<=[\w,>] )|(?<=[{HAN}\"]))(?!I\b)[A-Z]{_LETTER}*")
_FIGURE = re.compile(r"\d|[$€£¥%+*/<=^@]|\w\.\w")
_HAN_DIGITS = str.maketrans("零一二两三四五六七八九", "01223456789")
_NUMERALS = "零一二两三四五六七八九十百千万亿半"
_NUMERAL = re.compile(f"第?[{_NUMERALS}]+")
_COUNTED = re.compile(
    f"(?<![{_NUMERALS}])[一二两三四五六七八九](?=[天周年元]|个?(?:工作日|月|小时))"
)
_LARGE_NUMBER = re.compile(r"\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand")
_UNIT = re.compile(
    r"^(second|minute|hour|day|week|month|year|dollar|euro|pound|cent|percent|[kmg][gbml])s?$"
    "|(秒|分钟|小时|[天日周月年元])"
)
_UNIT_WITHIN = 2
# jieba's tags for people, places and organisations, and for the words that only join others.
_NAME_TAGS = ("nr", "ns", "nt")
_JOINING_TAGS = ("u", "c", "p", "y", "e", "r", "f", "d")
# Little words that turn an instruction into another.
_TELLING = {"off", "out", "down", "before", "after", "until", "only", "all"}
_LITTLE = (STOP_WORDS | {"'s", "please", "请", "可以", "即可"}) - _TELLING


class Clause(NamedTuple):
    words: list[str]
    """In lower case."""
    terms: frozenset[str]
    """The stems of its words of substance."""
    is_negated: bool


class Reading(NamedTuple):
    clauses: list[Clause]
    figures: list[str]
    """Numbers with their units, signs, codes and addresses, in order."""
    names: frozenset[str]
    """As stems."""

    @property
    def words(self) -> list[str]:
        return [word for clause in self.clauses for word in clause.words]

    @property
    def terms(self) -> frozenset[str]:
        return frozenset(term for clause in self.clauses for term in clause.terms)


def read(text: str) -> Reading:
    text = _LIST_MARK.sub("", plain_forms(text))
    text = _SIGNED.sub(lambda f: f"{f[2]} {_SIGNS[f[1]]}" if f[1] else " percent", text)
    text = _COUNTED.sub(lambda digit: digit[0].translate(_HAN_DIGITS), text)
    names = [] if text.isupper() else [name.lower() for name in _CAPITALISED.findall(text)]
    clauses = []
    for clause in _CLAUSE_END.split(spelled_out(text.lower())):
        if tagged := [pair for word in _WORD.findall(clause) for pair in _segmented(word)]:
            names += [word for word, tag in tagged if tag in _NAME_TAGS]
            clauses.append(_clause(tagged))
    figures = [figure for clause in clauses for figure in _figures(clause.words)]
    return Reading(clauses, figures, frozenset(stems(names)))


def _clause(tagged: list[tuple[str, str]]) -> Clause:
    words = [word for word, _ in tagged]
    negations = set(filter(_NEGATION.fullmatch, words))
    terms = [
        DIGITS.get(word, word)
        for word, tag in tagged
        if word not in _LITTLE and word not in negations and not tag.startswith(_JOINING_TAGS)
    ]
    return Clause(words, frozenset(stems(terms)), bool(negations))


def _segmented(word: str) -> list[tuple[str, str]]:
    """A run of Chinese as words with their parts of speech."""
    if not _CHINESE.match(word):
        return [(word, "")]
    import rjieba

    tagged: list[tuple[str, str]] = rjieba.tag(word, False)
    return tagged


def _figures(words: Sequence[str]) -> Iterator[str]:
    for at, word in enumerate(words):
        numeral = _NUMERAL.match(word)
        number = numeral[0].translate(_HAN_DIGITS) if numeral else DIGITS.get(word, word)
        if not (numeral or _FIGURE.search(number) or _LARGE_NUMBER.fullmatch(number)):
            continue
        following = words[at : at + 1 + _UNIT_WITHIN]
        unit = next((found[1] or found[2] for w in following if (found := _UNIT.search(w))), "")
        # Without a unit, "one" is mostly a pronoun and 一 an article.
        if unit or not word.startswith(("one", "一", "万一")):
            yield f"{number} {unit}".strip()
