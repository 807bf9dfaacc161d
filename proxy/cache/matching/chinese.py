"""Reading a Chinese question as terms: known words, and single characters for the rest."""

import functools
import re

from proxy.cache.matching.normalise import HAN, QUOTED
from proxy.cache.matching.terms import Grammar, QuestionTerm

_TOKEN = re.compile(rf"{QUOTED}|[-+.]?\d+(?:[.,:/-]\d+)*|-*[^\W\d{HAN}]+(?:\.[a-zA-Z]+)*|\S")
_SILENT = frozenset("的,.?《》")


def read(question: str) -> list[QuestionTerm]:
    lexicon = _lexicon()
    pieces = _TOKEN.findall(lexicon.rewrite(question))
    if re.findall(QUOTED, question) != [piece for piece in pieces if re.fullmatch(QUOTED, piece)]:
        return [QuestionTerm(question)]  # A rewrite reached into a quotation.
    return [
        lexicon.term(meaning or pieces[start])
        for start, meaning in lexicon.phrases(pieces)
        if meaning or pieces[start] not in _SILENT
    ]


@functools.cache
def _lexicon() -> Grammar:
    return Grammar("chinese", _TOKEN.findall)
