"""Finding a phrase as a person would see it in a text, however the two are written.

Case, accents, width, the style of quotes and dashes, spacing, light punctuation and escapes make no
difference. The words themselves must be the same, and a phrase starts where a word does.
"""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

# In Han, kana, hangul, Thai, Lao, Myanmar and Khmer, each character counts as a word.
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
# Not `\W`, which takes in the marks that the scripts of India write their vowels with.
_BETWEEN_WORDS = (
    "\0-/:-@\\[-`{-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965\u2000-\u2bff\u3000-\u303f"
    "\ufffd\U0001f000-\U0001faff"
)
_LETTER = f"[^{_BETWEEN_WORDS}{_UNSPACED}]"
_SPACED_WORD = re.compile(f"{_LETTER}+")
_WORD = re.compile(f"{_LETTER}+|[{_UNSPACED}]")
_TOKEN = re.compile(rf"{_LETTER}+|\S")
_ASCII_WORDS = bytes(code if chr(code).isalnum() else 32 for code in range(128)).ljust(256)

_OPTIONAL = (
    "\xad\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff"
)
_PLAIN_FORMS = [
    (re.compile(f"[{forms}]"), plain)
    for forms, plain in (
        (_OPTIONAL, ""),
        ("\u2018-\u201b\u02bc\u2032", "'"),
        ("\u201c-\u201f\xab\xbb\u300c-\u300f", '"'),
        ("\u2010-\u2015\u2212", "-"),
        ("\u3002", "."),
        ("\u3001", ","),
    )
]
_SKIPPED = "*_`~\"',:;-\\/|()#>"
"""What may stand between a phrase's words, besides spacing. The end of a sentence may not."""
_WIDEST_GAP = 200
# JSON inside JSON doubles its backslashes.
_ESCAPE = re.compile(r"""\\{1,8}(?:u([0-9a-fA-F]{4})|([nrt"'/]))""")
_ENTITY = re.compile(r"&#?\w{1,10};")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Place(NamedTuple):
    """Where a phrase stands in a text, whose escapes may have been written out."""

    text: str
    start: int
    stop: int


class Phrase:
    """Words to look for. Unless `whole`, the last may be only the start of a word."""

    def __init__(self, text: str, *, whole: bool) -> None:
        folded = _folded(text)
        tokens = _TOKEN.findall(folded)
        self.words = _words(folded)
        """Any text that holds the phrase has these in a row among its `words_in`."""
        self._longest = max(tokens, key=len, default="")
        self._pattern = re.compile(_pattern(tokens, whole) if tokens else "(?!)")

    def is_in(self, text: str) -> bool:
        return any(self._search(reading) for reading in _readings(text))

    def find(self, text: str) -> Place | None:
        """The first place that holds it."""
        for reading in _readings(text):
            if found := self._search(reading):
                return _unfolded(reading, *found.span())
        return None

    def _search(self, text: str) -> re.Match[str] | None:
        folded = _folded(text)
        return self._pattern.search(folded) if self._longest in folded else None


def words_in(text: str) -> list[bytes]:
    """A text's words in order, in the form in which they are matched."""
    return [word for reading in _readings(text) for word in _words(_folded(reading))]


def _words(folded: str) -> list[bytes]:
    if folded.isascii():
        return folded.encode().translate(_ASCII_WORDS).split()
    return " ".join(_WORD.findall(folded)).encode(errors="replace").split()


def _pattern(tokens: list[str], whole: bool) -> str:
    first, last = tokens[0], tokens[-1]
    # The look behind comes second, as a pattern that opens with plain text is found far sooner.
    pattern = re.escape(first)
    if _SPACED_WORD.match(first):
        pattern += f"(?<!{_LETTER}{first})"
        if whole and first[0].isdigit():
            pattern += rf"(?<!\d\.{first})"
    for before, token in pairwise(tokens):
        least = int(bool(_SPACED_WORD.match(before) and _SPACED_WORD.match(token)))
        skipped = re.escape(_SKIPPED.replace(token, ""))
        pattern += rf"[\s{skipped}]{{{least},{_WIDEST_GAP}}}+{re.escape(token)}"
    if whole and _SPACED_WORD.match(last):
        pattern += rf"(?!{_LETTER})(?!(?<=\d)\.\d)"
    return pattern


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKD", text).casefold()
    for forms, plain in _PLAIN_FORMS:
        text = forms.sub(plain, text)
    return unicodedata.normalize("NFC", text)


def _unfolded(text: str, start: int, stop: int) -> Place:
    """The stretch of a text that became this one of its folded form."""
    if text.isascii():
        return Place(text, start, stop)

    def folded_length(length: int) -> int:
        return len(_folded(text[:length]))

    lengths = range(len(text) + 1)
    first = bisect_right(lengths, start, key=folded_length) - 1
    return Place(text, first, bisect_left(lengths, stop, first, key=folded_length))


def _readings(text: str) -> list[str]:
    """With its escapes written out, and as it stands: `C:\\table` holds no tab."""
    plain = text
    if "\\" in text:
        plain = _ESCAPE.sub(_unescaped, text)
        if not plain.isascii():  # an emoji is escaped in two halves
            plain = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    plain = _ENTITY.sub(lambda entity: html.unescape(entity[0]), plain)
    return [text] if plain == text else [plain, text]


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _CONTROLS.get(escape[2], escape[2])
