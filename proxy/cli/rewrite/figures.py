"""Finding the figures that one text has and another lacks, however each writes its numbers."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

_FIGURE = re.compile(r"\d{1,3}(?:[ ,.']\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)*")
_GROUP_MARK = re.compile(r"[ ,.'](?=\d{3}(?!\d))")
_SCALE = re.compile(r"\d ?(?:[万萬亿億千]|(?:k|m|bn|thousand|[mb]illion|trillion)\b)", re.I)
_LARGEST_SPELLED = 12
"""Up to this, most languages write numbers as words, and months have names."""

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_MONTHS = "january february march april may june july august september october november december"
_ENGLISH = {
    **{word: value for value, word in enumerate(_UNITS.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
    **{word: value for value, word in enumerate(_MONTHS.split(), 1)},
    **{"a": 1, "an": 1, "once": 1, "single": 1, "first": 1, "twice": 2, "both": 2, "second": 2},
    **{"third": 3, "fifth": 5, "eighth": 8, "ninth": 9, "twelfth": 12, "dozen": 12, "noon": 12},
    **{"half": 50, "hundred": 100, "thousand": 1000},
}
_CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")}
_CHINESE_DIGITS |= {"〇": 0, "两": 2, "兩": 2}
_CHINESE_UNITS = {"十": 10, "百": 100, "千": 1000}
_CHINESE_NUMBER = re.compile(f"[{''.join([*_CHINESE_DIGITS, *_CHINESE_UNITS])}]{{1,12}}")
_ROMAN = {"I": 1, "V": 5, "X": 10, "L": 50}
_ROMAN_NUMBER = re.compile(r"\b([IVXL]{2,8}|x[ivx]{1,5})e?\b")


def missing_figures(text: str, other: str, *, across_languages: bool) -> list[str]:
    """Those of `text` that `other` has neither in digits nor in English or Chinese words."""
    text, other = _even(text), _even(other)
    present = {str(number) for number in _spelled(other)}
    for figure in _FIGURE.findall(other):
        present |= {*_values(figure), *_parts(figure)}
    # 1.5 million is 1,500,000, and 150万.
    is_rescaled = across_languages or _SCALE.search(text) or _SCALE.search(other)
    significant = set(map(_significant, present)) if is_rescaled else set()

    def is_present(figure: str) -> bool:
        return bool(
            _values(figure) & present
            or _parts(figure) <= present
            or _significant(figure) in significant
            or (across_languages and _is_converted(figure, present))
        )

    return [figure for figure in dict.fromkeys(_FIGURE.findall(text)) if not is_present(figure)]


def _even(text: str) -> str:
    """With ASCII digits. A Chinese comma stays, since it never stands inside a number."""
    # Normalised, 6½ would be 61/2, and 10² would be 102.
    text = unicodedata.normalize("NFKC", re.sub("[，¼-¾⅐-⅞²³¹⁰-⁹]", ";", text))
    return re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)


def _values(figure: str) -> set[str]:
    """What it may mean: 1,500 has a thousand in English, and a fraction in German."""
    readings = (_GROUP_MARK.sub("", figure), figure)
    decimals = (reading.replace(",", ".") for reading in readings)
    trimmed = (re.sub(r"^(\d+)(?:\.0+|(\.\d*[1-9])0+)$", r"\1\2", each) for each in decimals)
    return {each.lstrip("0") or "0" for each in trimmed}


def _parts(figure: str) -> set[str]:
    """The numbers in a date such as 31.01.2027, or a list such as 1,2,3."""
    parts = re.split("[ ,.']", figure)
    is_one_number = re.fullmatch(r"\d+(?:\.\d+|[,']\d{1,3})", figure)
    return {figure} if is_one_number else {part.lstrip("0") or "0" for part in parts}


def _significant(figure: str) -> str:
    return re.sub(r"\D", "", figure).strip("0")


def _is_converted(figure: str, present: set[str]) -> bool:
    """Whether a translation may have said it in another way."""
    if not figure.isdigit() or len(figure) > 4:
        return False
    number = int(figure)
    # The 1990s are 20世纪90年代, and 15:00 is 3 pm.
    century, decade = divmod(number, 100)
    is_decade = number >= 1000 and number % 10 == 0 and str(decade or century + 1) in present
    years = [int(each) for each in present if each.isdigit() and len(each) == 4 and each[-1] == "0"]
    is_of_decade = any(number in (year // 100 + 1, year % 100) for year in years)
    is_hour = number <= 24 and str(number - 12) in present
    return number <= _LARGEST_SPELLED or is_decade or is_of_decade or is_hour


def _spelled(text: str) -> Iterator[int]:
    total = 0
    for word in re.findall("[a-z]+", text.lower()):
        value = _ENGLISH.get(
            word, _ENGLISH.get(re.sub("ie(?:th|s)$", "y", word).removesuffix("th"))
        )
        if value is None:
            total = total if word == "and" else 0
            continue
        total = max(total, 1) * value if value >= 100 else total + value
        yield from (value, total)
    for run in _CHINESE_NUMBER.findall(text):
        yield _chinese_value(run)
    for numeral in _ROMAN_NUMBER.findall(text):
        values = [_ROMAN[letter] for letter in numeral.upper()]
        yield sum(-one if one < next else one for one, next in pairwise([*values, 0]))


def _chinese_value(run: str) -> int:
    total = digits = 0
    for character in run:
        if character in _CHINESE_UNITS:
            total, digits = total + max(digits, 1) * _CHINESE_UNITS[character], 0
        else:
            digits = 10 * digits + _CHINESE_DIGITS[character]
    return total + digits
