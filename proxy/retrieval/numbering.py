"""A number for each term, made from its letters alone.

So an index needs no dictionary of its own, and means the same in every process.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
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
_WORD_BYTES, _MOST_BYTES = 180, 14_000_000
"""What a remembered word takes beside its letters, and what all of them may take."""


class Numbered(NamedTuple):
    """Every word of some texts, in no particular order."""

    terms: Numbers
    texts: Numbers
    """Which text each is in."""
    words: list[str]
    """Those of the first terms. The rest are syllables."""


class _Vocabulary(dict[str, int]):
    """The term of each word that has been looked up."""

    def __init__(self) -> None:
        self.stems: dict[str, str] = {}
        """By word, for all but syllables and function words."""
        self.weight = 0

    def __missing__(self, word: str) -> int:
        if word in _ENGLISH:
            term = _ENGLISH[word]
        elif word in FUNCTION_WORDS["cjk"]:
            term = STOP
        elif len(word) <= 2 and is_syllabic(word):
            term = _code_of(word)
        else:
            [stem] = stems([word])
            self.stems[word] = word if stem == word else stem
            term = term_of_stem(stem)
        self[word] = term
        self.weight += _WORD_BYTES + 2 * len(word)
        return term


_vocabulary = _Vocabulary()


def _knowing(words: Sequence[str]) -> tuple[_Vocabulary, Numbers]:
    """The words' terms, and a vocabulary that has them.

    A full vocabulary starts afresh: to note each use of a word would cost more than to stem it.
    """
    global _vocabulary
    vocabulary = _vocabulary
    terms = np.fromiter(map(vocabulary.__getitem__, words), np.int64, len(words))
    if vocabulary.weight > _MOST_BYTES:
        _vocabulary = _Vocabulary()
    return vocabulary, terms


def numbered(lists: Sequence[WordList]) -> Numbered:
    words = list(chain.from_iterable([each.words for each in lists]))
    terms = terms_of(words)
    texts = np.arange(len(lists)).repeat([len(each.words) for each in lists])
    if any(each.syllables for each in lists):
        more_terms, more_texts = _numbered_syllables([each.syllables for each in lists])
        terms, texts = np.append(terms, more_terms), np.append(texts, more_texts)
    return Numbered(terms, texts, words)


def terms_of(words: Sequence[str]) -> Numbers:
    return _knowing(words)[1]


def stems_of(words: Iterable[str]) -> list[str]:
    """Each stem once. Syllables and function words have none."""
    distinct = list(dict.fromkeys(words))
    vocabulary, _ = _knowing(distinct)
    return list(dict.fromkeys(filter(None, map(vocabulary.stems.get, distinct))))


def term_of_stem(stem: str) -> int:
    return _HASHED | int.from_bytes(digest(stem.encode())[:8]) % _HASHED


def _code_of(syllables: str) -> int:
    return int.from_bytes(syllables.encode("utf-16-be"))


_STOP_CODES = np.array([_code_of(word) for word in FUNCTION_WORDS["cjk"] if len(word) <= 2])


def _numbered_syllables(texts: Sequence[str]) -> tuple[Numbers, Numbers]:
    """Each syllable and each pair of neighbours, as `terms_of` numbers them, and its text."""
    codes = np.frombuffer(_BREAK.join([*texts, ""]).encode("utf-16-le"), "<u2").astype(np.int64)
    owners = np.arange(len(texts)).repeat([len(text) + 1 for text in texts])
    is_syllable = codes != ord(_BREAK)
    opens_pair = is_syllable[:-1] & is_syllable[1:]
    pairs = codes[:-1] << _SYLLABLE_BITS | codes[1:]
    terms = np.append(codes[is_syllable], pairs[opens_pair])
    terms[np.isin(terms, _STOP_CODES)] = STOP
    return terms, np.append(owners[is_syllable], owners[:-1][opens_pair])
