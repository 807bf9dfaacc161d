"""The words of a text, in the form in which two texts are matched."""

import functools
import re
import threading
import tomllib
import unicodedata
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

import Stemmer

# Han, kana and hangul: no spaces between words, or endings joined on. A character is a syllable.
_SYLLABIC = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Thai, Lao, Myanmar and Khmer: no spaces either, and a syllable takes several letters.
_UNSPACED_LETTERS = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
# To `re`, a combining mark is no part of a word, but the scripts of India write vowels with them.
_MARKS = "".join(
    mark for mark in map(chr, range(0x300, 0x1E00)) if unicodedata.category(mark).startswith("M")
)
# What one writer puts and another leaves out: soft hyphens, stress accents, joiners, Hebrew and
# Arabic vowel points, and the stroke that stretches an Arabic word.
_OPTIONAL = re.compile(
    "[\u00ad\u200d\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u05c7\u0640\u064b-\u065f\u0670]"
)
_LETTER = rf"[^\W_{_SYLLABIC}{_UNSPACED_LETTERS}]"
_SPACED_WORD = re.compile(rf"{_LETTER}+(?:[{_MARKS}]+{_LETTER}*)*")
_SYLLABLES = re.compile(f"[{_SYLLABIC}]+")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED_LETTERS}]+")
_FRAGMENT = re.compile(f"[{_SYLLABIC}{_UNSPACED_LETTERS}]")
_MARKED_LETTER = re.compile(f".[{_MARKS}]*")
_OTHER_LETTER = re.compile(rf"[^\x00-\x7f{_SYLLABIC}](?<=[\w{_MARKS}{_UNSPACED_LETTERS}])")
_PART_OF_WORD = re.compile(rf"[\w{_MARKS}{_SYLLABIC}{_UNSPACED_LETTERS}]")
_ASCII = bytes(range(128))
_ASCII_WORDS = bytes(
    ord(chr(code).lower() if code < 128 and chr(code).isalnum() else " ") for code in range(256)
)

# The languages of the Latin script share one stemmer, because a short text does not show which it
# is in. `Lexicon.spelled_alike` finds their other endings.
_STEMMERS = {
    "latin": "english",
    "arabic": "arabic",
    "armenian": "armenian",
    "cyrillic": "russian",
    "devanagari": "hindi",
    "greek": "greek",
    "tamil": "tamil",
}
_stemmers = {script: Stemmer.Stemmer(language, 0) for script, language in _STEMMERS.items()}
_stemming = threading.Lock()

_LISTS = tomllib.loads(files(__package__).joinpath("function_words.toml").read_text("utf-8"))
LATIN_LANGUAGES = tuple(_LISTS["latin"])
FUNCTION_WORDS = {
    language: frozenset(listed.casefold().split())
    for language, listed in (_LISTS["latin"] | _LISTS["other"]).items()
}
STOP_WORDS = FUNCTION_WORDS["english"] | FUNCTION_WORDS["cjk"]


class WordList(NamedTuple):
    """A text's words in lower case, with Chinese, Japanese and Korean set apart."""

    words: list[str]
    syllables: str
    """The runs of those scripts, with a space between each two."""


def word_list(text: str) -> WordList:
    if text.isascii() or _adds_only_signs(text):
        return WordList(_ascii_words(text), "")
    text = _OPTIONAL.sub("", unicodedata.normalize("NFKC", text).casefold())
    syllables = " ".join(_SYLLABLES.findall(text))
    if not _OTHER_LETTER.search(text):
        return WordList(_ascii_words(text), syllables)
    found = _SPACED_WORD.findall(text)
    for letters in _UNSPACED_RUN.findall(text):
        found += _pairs_and_triples(_MARKED_LETTER.findall(letters))
    return WordList(found, syllables)


def words(text: str) -> list[str]:
    """Lower-case words. A script without spaces gives short runs of its characters."""
    found, syllables = word_list(text)
    for run in syllables.split():
        found += run
        found += map(str.__add__, run, run[1:], strict=False)
    return found


def _adds_only_signs(text: str) -> bool:
    """Whether all that it has beyond ASCII is a few signs, such as curly quotes and dashes."""
    rest = text.encode(errors="replace").translate(None, _ASCII).decode()
    if len(rest) > len(text) / 8:
        return False
    plain = unicodedata.normalize("NFKC", rest)
    return not (_PART_OF_WORD.search(plain) or _OPTIONAL.search(plain))


def _ascii_words(text: str) -> list[str]:
    """Any other character parts two words. This is many times quicker than a pattern."""
    return text.encode("ascii", "replace").translate(_ASCII_WORDS).decode().split()


def stems(plain: Sequence[str]) -> list[str]:
    """Each word without its ending, by the Snowball stemmer for its script if there is one."""
    found = []
    with _stemming:
        for word in plain:
            stemmer = _stemmers.get(script_of(word[0]))
            found.append(stemmer.stemWord(word) or word if stemmer else word)
    return found


def terms(text: str) -> list[str]:
    """The stems of the words that carry meaning."""
    return stems([word for word in words(text) if word not in STOP_WORDS])


@functools.lru_cache(16_384)
def script_of(character: str) -> str:
    """The script's name in Unicode, such as `latin`, `cyrillic`, or `cjk` for Han."""
    if character.isascii():
        return "latin"
    return unicodedata.name(character, "unnamed").split()[0].lower()


def is_fragment(word: str) -> bool:
    """Whether it comes from a script without spaces, and so may be no whole word."""
    return not word.isascii() and _FRAGMENT.match(word) is not None


def is_syllabic(word: str) -> bool:
    return _SYLLABLES.fullmatch(word) is not None


def _pairs_and_triples(letters: list[str]) -> list[str]:
    if len(letters) == 1:
        return letters
    pairs = list(map(str.__add__, letters, letters[1:], strict=False))
    return pairs + list(map(str.__add__, pairs, letters[2:], strict=False))
