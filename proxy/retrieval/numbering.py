"""A number for each term, made from its letters alone.

So an index needs no dictionary of its own, and means the same in every process.
"""

import functools
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxy.core.body import digest
from proxy.retrieval.terms import FUNCTION_WORDS, WordList, is_syllabic, stems

Numbers = NDArray[np.int64]

STOP = -1
"""The term of a word that is never searched for."""
FIRST_TERM = len(FUNCTION_WORDS["english"])
"""English function words have the numbers below this. In French, "ours" and "but" are nouns."""
TERM_BITS = 39

_ENGLISH = {word: term for term, word in enumerate(sorted(FUNCTION_WORDS["english"]))}
# A syllable or a pair of them is its own code points. Any other stem is a hash with this bit set.
_HASHED = 1 << (TERM_BITS - 1)
_SYLLABLE_BITS = 16
_BREAK = " "
_LONGEST_REMEMBERED = 30


class Numbered(NamedTuple):
    """Every word of some texts, in no particular order."""

    terms: Numbers
    texts: Numbers
    """Which text each is in."""
    stems: dict[int, str]
    """By term, for all but syllables and function words."""


def numbered(lists: Sequence[WordList]) -> Numbered:
    every_word = list(chain.from_iterable([each.words for each in lists]))
    distinct = dict.fromkeys(every_word)
    # Without `_looked_up` in between, a word that is remembered costs no call in Python.
    are_short = max(map(len, distinct), default=0) <= _LONGEST_REMEMBERED
    readings = list(map(_remembered if are_short else _looked_up, distinct))
    known = dict(zip(distinct, map(itemgetter(0), readings), strict=True))
    terms = np.fromiter(map(known.__getitem__, every_word), np.int64, len(every_word))
    texts = np.arange(len(lists)).repeat([len(each.words) for each in lists])
    if any(each.syllables for each in lists):
        more_terms, more_texts = _numbered_syllables([each.syllables for each in lists])
        terms, texts = np.append(terms, more_terms), np.append(texts, more_texts)
    return Numbered(terms, texts, dict(filter(itemgetter(1), readings)))


def term_of(word: str) -> int:
    return _looked_up(word)[0]


def term_of_stem(stem: str) -> int:
    return _HASHED | int.from_bytes(digest(stem.encode())[:8]) % _HASHED


def _read(word: str) -> tuple[int, str]:
    """A word's term, and the stem that it is the hash of, if any."""
    if word in _ENGLISH:
        return _ENGLISH[word], ""
    if word in FUNCTION_WORDS["cjk"]:
        return STOP, ""
    if len(word) <= 2 and is_syllabic(word):
        return _code_of(word), ""
    [stem] = stems([word])
    return term_of_stem(stem), stem


_remembered = functools.lru_cache(60_000)(_read)


def _looked_up(word: str) -> tuple[int, str]:
    return _remembered(word) if len(word) <= _LONGEST_REMEMBERED else _read(word)


def _code_of(syllables: str) -> int:
    return int.from_bytes(syllables.encode("utf-16-be"))


_STOP_CODES = np.array([_code_of(word) for word in FUNCTION_WORDS["cjk"] if len(word) <= 2])


def _numbered_syllables(texts: Sequence[str]) -> tuple[Numbers, Numbers]:
    """Each syllable and each pair of neighbours, as `term_of` numbers them, and its text."""
    codes = np.frombuffer(_BREAK.join([*texts, ""]).encode("utf-16-le"), "<u2").astype(np.int64)
    owners = np.arange(len(texts)).repeat([len(text) + 1 for text in texts])
    is_syllable = codes != ord(_BREAK)
    opens_pair = is_syllable[:-1] & is_syllable[1:]
    pairs = codes[:-1] << _SYLLABLE_BITS | codes[1:]
    terms = np.append(codes[is_syllable], pairs[opens_pair])
    terms[np.isin(terms, _STOP_CODES)] = STOP
    return terms, np.append(owners[is_syllable], owners[:-1][opens_pair])
