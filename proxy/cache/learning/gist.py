"""What an answer says, in the form in which two answers are compared."""

import re
from collections.abc import Set
from functools import cached_property

import msgspec

from proxy.cache.learning import clauses
from proxy.cache.matching.normalise import HAN

_LONGEST = 4000
_FEWEST_WORDS = 6
# The model speaks of its own failure, or of the service's.
_FAILURE = re.compile(
    r"\bi (?:\w+ )?(?:can not|could not|do not|did not|will not|am not|am unable|have no)\b"
    r"|\bwe (?:can not|are unable to|are not able to) (?:help|assist|answer|process)\b"
    r"|\bas an ai\b|\btry again (?:later|in|shortly)\b|\bwent wrong\b|\berror (?:has )?occurred\b"
    r"|^error\b|\b(?:temporarily|currently) unavailable\b"
    r"|我们?(?:暂时|目前)?(?:无法|不能|不知道|不清楚|不太|没有)|稍后[再重]试|系统繁忙|出错了"
)
_YES_OR_NO = re.compile(
    r"\W*(?:(yes|sí|sim|oui|ja|да|はい|是的?|对的?|可以的?|能|有的?|会的?)"
    r"|(no(?! problem| worries)|não|non|nein|нет|いいえ|不.{0,2}|没有))[,.!，。！、]",
    re.IGNORECASE,
)


class Statement(msgspec.Struct, frozen=True, array_like=True, gc=False):
    terms: frozenset[str]
    is_negated: bool


_read_statements = msgspec.msgpack.Decoder(list[Statement]).decode


class Gist(msgspec.Struct, frozen=True, array_like=True, dict=True):
    packed_statements: bytes
    """Most comparisons are settled without them."""
    terms: frozenset[str]
    repeated: frozenset[str]
    """The terms that it takes up from its question."""
    figures: frozenset[str]
    names: frozenset[str]
    says_yes: bool | None
    """None unless it opens with yes or no."""
    evades: bool
    """It only asks back, or tells of a failure."""
    teaches: bool
    """It does not evade, and is neither too short nor too long to compare."""

    @cached_property
    def statements(self) -> list[Statement]:
        return _read_statements(self.packed_statements)


def gist_of(answer: str, asked_about: Set[str]) -> Gist:
    reading = clauses.read(answer[:_LONGEST])
    words = reading.words
    failure = _FAILURE.search(re.sub(f" (?=[{HAN}])", "", " ".join(words)))
    evades = bool(failure) or _only_asks(answer[:_LONGEST])
    opening = _YES_OR_NO.match(answer)
    # "Off" reverses a clause as "not" does, and "on" is too common to show the difference.
    said = (Statement(c.terms, c.is_negated or "off" in c.words) for c in reading.clauses)
    return Gist(
        packed_statements=msgspec.msgpack.encode(list(dict.fromkeys(said))),
        terms=reading.terms,
        repeated=reading.terms & asked_about,
        figures=frozenset(reading.figures),
        names=reading.names,
        says_yes=bool(opening[1]) if opening else None,
        evades=evades,
        teaches=not evades and len(words) >= _FEWEST_WORDS and len(answer) <= _LONGEST,
    )


def _only_asks(answer: str) -> bool:
    """Whether it asks back, with at most a word or two of courtesy."""
    sentences = re.split(r"(?<=[.!?。！？])", answer)
    told = "".join(each for each in sentences if not each.endswith(("?", "？")))
    return told != answer and len(told.encode()) < 30
