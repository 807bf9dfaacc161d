"""The numbers in an error, and what the words around each say that it is."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_SMALLEST_WINDOW = 128
_FIGURE = re.compile(
    r"(?<![\d.a-z])(?P<digits>\d{1,3}(?:,\d{3}){1,3}|\d{1,12}(?:\.\d{1,3})?)(?!\d)"
    r"(?: ?(?P<unit>[kmg]i?b|bytes?|k(?![a-z])|字节|万)|(?![a-z]))"
)
_MULTIPLES = {"k": 1000, "m": 10**6, "g": 10**9, "万": 10_000}
_CLAUSE_END = re.compile(r"[,，]\s*|\b(?:but|and|while|whereas|however)\b|但|而")
_LIMIT_BEFORE = re.compile(
    r"\b(?:max|limit|context|ctx|window|at most|up to|only|allow|support|accept|exceed|than|range"
    r"|cap|between|over|above|beyond|within)|[<>≤]|最大|最多|最长|上限|限制|上下文|窗口|超过|超出|范围|支持"
)
_LIMIT_AFTER = re.compile(
    r"[\s)-]*(?:tokens?\s+)?(?:max|limit|context|window|allowed|or (?:less|fewer)|的?(?:上限|限制))"
)
_PART_AFTER = re.compile(
    r"[\s`']*(?:\+|(?:tokens? )?(?:(?:in|from|of) (?:the |your |text )?)?(?:input|prompt|message))"
)
# A count of something else, or the amount by which a limit was passed.
_OTHER_UNIT = re.compile(r"\s*(?:char|pixel|px|second|ms\b|item|tokens? (?:over|too)|个?字符)")
_DIFFERENCE = re.compile(r"\bby\s*$")
_LOWER_BOUND = re.compile(r"(?:at least|bound for|至少)\s*$")


class Figure(NamedTuple):
    """A number, with the words from the one before it and up to the next."""

    value: int
    is_bytes: bool
    before: str
    after: str

    @property
    def is_tokens(self) -> bool:
        is_other = _OTHER_UNIT.match(self.after) or _DIFFERENCE.search(self.before)
        return is_plausible(self.value) and not (self.is_bytes or is_other)

    @property
    def is_round(self) -> bool:
        """As limits are, give or take the one token that some servers keep back."""
        return any((self.value + off) % step == 0 for off in (-1, 0, 1) for step in (64, 100))

    @property
    def is_input(self) -> bool:
        """It is named as the input's share, or as one term of a sum."""
        return bool(_PART_AFTER.match(self.after))

    @property
    def is_lower_bound(self) -> bool:
        return bool(_LOWER_BOUND.search(self.before))

    @property
    def signs_of_limit(self) -> int:
        """Words in its own clause count for more than those further back."""
        clause = _CLAUSE_END.split(self.before)[-1]
        is_near = _LIMIT_BEFORE.search(re.split("[:：]", clause)[-1])
        if is_near or _LIMIT_AFTER.match(self.after):
            return 3 - self.is_input
        is_range = self.before.strip() in (",", "，", "to", "and", "-", "~")
        return 1 - self.is_input if is_range or _LIMIT_BEFORE.search(clause) else 0


def figures_in(sentences: Sequence[str]) -> Iterator[Figure]:
    for sentence in sentences:
        found = list(_FIGURE.finditer(sentence))
        starts = [0, *(match.end() for match in found)]
        ends = [*(match.start() for match in found), len(sentence)]
        gaps = [sentence[start:end] for start, end in zip(starts, ends, strict=True)]
        for match, before, after in zip(found, gaps, gaps[1:], strict=False):
            unit = match["unit"] or ""
            value = int(float(match["digits"].replace(",", "")) * _MULTIPLES.get(unit[:1], 1))
            if "exclusive" in after[:12]:
                value -= 1
            yield Figure(value, "b" in unit or unit == "字节", before, after)


def is_plausible(tokens: object) -> bool:
    return isinstance(tokens, int) and _SMALLEST_WINDOW <= tokens < 2**30
