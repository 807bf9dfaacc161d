"""A number for each term, made from its letters alone.

So an index needs no dictionary of its own, and means the same in every process.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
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
    spellings: Numbers
    """For the first of them, a place in `words`. The rest are syllables."""
    words: list[str]
    """Each once."""
    word_terms: Numbers
    stems: list[str]
    """Both for each of `words`. A function word has no stem."""
    syllables: list[str]
    """Those of each text."""


class _Vocabulary(dict[str, tuple[int, str]]):
    """The term and the stem of each word that has been looked up."""

    weight = 0

    def __missing__(self, word: str) -> tuple[int, str]:
        if word in _ENGLISH:
            found = _ENGLISH[word], ""
        elif word in FUNCTION_WORDS["cjk"]:
            found = STOP, ""
        elif len(word) <= 2 and is_syllabic(word):
            found = _code_of(word), ""
        else:
            [stem] = stems([word])
            found = term_of_stem(stem), word if stem == word else stem
        # To note each use of a word would cost more than to stem it again.
        if self.weight > _MOST_BYTES:
            self.clear()
            self.weight = 0
        self[word] = found
        self.weight += _WORD_BYTES + 2 * len(word)
        return found


_vocabulary = _Vocabulary()


def numbered(lists: Iterable[WordList]) -> Numbered:
    """It takes one list at a time, as a long history's words are mostly repeats."""
    places: defaultdict[str, int] = defaultdict(count().__next__)
    spelled, sizes, syllables = list[int](), list[int](), list[str]()
    for each in lists:
        spelled += map(places.__getitem__, each.words)
        sizes.append(len(each.words))
        syllables.append(each.syllables)
    words, spellings = list(places), np.fromiter(spelled, np.int64, len(spelled))
    word_terms, word_stems = terms_of(words), [_vocabulary[word][1] for word in words]
    terms, texts = word_terms[spellings], np.arange(len(sizes)).repeat(sizes)
    if any(syllables):
        more_terms, more_texts = _numbered_syllables(syllables)
        terms, texts = np.append(terms, more_terms), np.append(texts, more_texts)
    return Numbered(terms, texts, spellings, words, word_terms, word_stems, syllables)


def terms_of(words: Sequence[str]) -> Numbers:
    return np.array([_vocabulary[word][0] for word in words], np.int64)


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
