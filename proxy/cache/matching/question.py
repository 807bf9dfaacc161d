"""A question in each of the forms by which it is compared."""

import functools
import re
from dataclasses import dataclass

from proxy.cache.matching import chinese, english
from proxy.cache.matching.normalise import HAN, normalise

_CHINESE = re.compile(f"[{HAN}]")
_NEGATIONS = {"not", "no", "never", "without", "不", "不能", "没", "别", "无", "非", "未"}
_NUMERAL = re.compile(r"[\d零一二两三四五六七八九十百千万亿]|^\W")
_MOST_TERMS_JUDGED = 24
_WH = "how|why|when|where|what|who|which"
_TWO_WH_WORDS = re.compile(rf"({_WH}) and ({_WH}) (.+)")
# A second question adds to the first. "What if", a number or a request may change it instead.
_FOLLOWED_UP = re.compile(
    rf"((?:{_WH}|is|are|do|does|can|should)\b[^?\"`]+?)(?:\? (?:and )?|,? and )"
    rf"(?:if (?:so|yes),? )?(?:{_WH})(?! (?:if|about)\b)(?: [a-z']+)*"
)


@dataclass(frozen=True, slots=True)
class Question:
    plain: str
    """Without case, spacing, end punctuation or politeness."""
    words: tuple[str, ...]
    """The same for two questions that grammar shows to be one."""
    parts: tuple[Question, ...] = ()
    """What else its answer answers: "what is it" for "what is it, and how is it used"."""

    @property
    def signature(self) -> str:
        return _signature(self.words)

    @property
    def near_signatures(self) -> set[str]:
        """Two questions share one of these if they differ in one place, by a word or two.

        A number, an operator or a negation is never that word.
        """
        words = self.words
        signatures = {_signature(words)}
        for start in range(len(words) if len(words) <= _MOST_TERMS_JUDGED else 0):
            for stop in (start + 1, start + 2):
                rest = words[:start] + words[stop:]
                if len(rest) > 1 and not any(map(_is_decisive, words[start:stop])):
                    signatures.add(_signature(rest))
        return signatures


@functools.lru_cache(maxsize=2048)
def read(text: str) -> Question | None:
    """None if the text can only be matched exactly."""
    plain = normalise(text)
    if plain is None:
        return None
    language = chinese if _CHINESE.search(plain) else english
    parts = (Question(part, tuple(language.read(part))) for part in _parts(plain))
    return Question(plain, tuple(language.read(plain)), tuple(parts))


def _parts(plain: str) -> list[str]:
    if both := _TWO_WH_WORDS.fullmatch(plain):
        return [f"{word} {both[3]}" for word in both.group(1, 2)]
    followed = _FOLLOWED_UP.fullmatch(plain)
    return [followed[1]] if followed else []


def _signature(words: tuple[str, ...]) -> str:
    return "\n".join(words)


def _is_decisive(word: str) -> bool:
    return word in _NEGATIONS or _NUMERAL.search(word) is not None
