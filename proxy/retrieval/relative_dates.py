"""What words such as "yesterday" or "两个月前" meant on the day that they were written."""

import functools
import re
from datetime import date, timedelta
from typing import Literal, NamedTuple

from proxy.retrieval.dates import Date

Unit = Literal["day", "week", "weekend", "month", "year"]

_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {
    **{word: count for count, word in enumerate(_NUMBER_WORDS, 1)},
    **{word: count for count, word in enumerate("一二三四五六七八九十", 1)},
    **{"a": 1, "an": 1, "两": 2},
}
_DAYS = {
    **{"the day before yesterday": -2, "yesterday": -1, "last night": -1},
    **dict.fromkeys(("today", "tonight", "this morning", "this afternoon", "this evening"), 0),
    **{"tomorrow": 1, "the day after tomorrow": 2},
    **{"大前天": -3, "前天": -2, "昨天": -1, "昨晚": -1, "今天": 0, "今晚": 0},
    **{"明天": 1, "明晚": 1, "后天": 2, "大后天": 3},
}
_YEARS = {"前年": -2, "去年": -1, "今年": 0, "明年": 1, "后年": 2}
_STEPS = {"last": -1, "this past": -1, "this": 0, "next": 1, "上": -1, "这": 0, "本": 0, "下": 1}
_UNITS: dict[str, Unit] = {
    **{"day": "day", "week": "week", "weekend": "weekend", "month": "month", "year": "year"},
    **{"天": "day", "周": "week", "星期": "week", "周末": "weekend", "月": "month", "年": "year"},
}
_CHINESE_WEEKDAYS = "一二三四五六日"
_PHRASE = re.compile(
    r"(?<![a-z\d-])(?<!\d\.)(?:"
    r"(?P<count>\d{1,3}|[a-z]{1,5}) (?P<counted>day|week|month|year)s? ago"
    # "The last week" is a span, or the end of something else.
    r"|(?<!the )(?P<step>last|this past|this|next) (?P<unit>weekend|week|month|year|[a-z]{3,6}day)"
    r")(?![a-z])"
    r"|(?<![\d.一二两三四五六七八九十百])(?P<zh_count>\d{1,3}|[一二两三四五六七八九十])"
    # Without its measure word, a number of months is the name of a month.
    r"(?:个|(?!月))(?P<zh_counted>天|周|星期|月|年)[之以]?前"
    r"|(?P<zh_step>[上这本下])个?(?P<zh_unit>周末|(?:周|星期)[一二三四五六日]?|月)"
    # Chinese has no spaces, and these characters end words such as 以前 and 过去.
    r"|(?<![a-z以之目提然最过如])"
    rf"(?P<named>{'|'.join(sorted([*_DAYS, *_YEARS], key=len, reverse=True))})(?![a-z])"
)
_CHINESE_UNITS = "天晚年周期月"
RELATIVE_WORDS = frozenset(
    {"ago", "yesterday", "today", "tonight", "tomorrow", "night", "morning", "afternoon", "evening"}
    | {"week", "weekend", "month", "year", *map(str.lower, _WEEKDAYS), *_CHINESE_UNITS}
)
"""A text with none of these words or characters has no relative date."""
# Nor has one without such a part of a phrase, which is far quicker to look for than a whole one.
_HINT = re.compile(
    rb" (?:ago|to(?:day|night|morrow)|yesterday"
    rb"|(?:last|this|past|next) (?:week|mo[nr]|year|night|afternoon|evening|[a-z]{3,6}day))"
)
_AROUND_HINT = 20
"""A phrase reaches no further than this many characters from its hint."""
_CHINESE_HINT = re.compile(f"[{_CHINESE_UNITS}]")
_MARKS_TO_SPACES = bytes(byte if chr(byte).islower() and byte < 128 else 32 for byte in range(256))


class Resolved(NamedTuple):
    phrase: str
    meaning: str


@functools.lru_cache(2000)
def resolved(text: str, written: Date) -> tuple[Resolved, ...]:
    """Each relative date in a passage, in the language that it was written in."""
    lowered = text.lower()
    phrases = _PHRASE.finditer(lowered, *_worth_searching(lowered))
    try:
        today = date(written.year, written.month, written.day)
        found = [Resolved(each[0], _meaning(each, today)) for each in phrases]
    except ValueError, OverflowError:  # the calendar has no such day
        return ()
    return tuple(each for each in found if each.meaning)


def _worth_searching(lowered: str) -> tuple[int, int]:
    """The stretch of the text outside which there is no phrase."""
    if not lowered.isascii() and _CHINESE_HINT.search(lowered):
        return 0, len(lowered)
    spaced = b" " + lowered.encode("ascii", "replace").translate(_MARKS_TO_SPACES)
    if hints := list(_HINT.finditer(spaced)):
        return hints[0].start() - _AROUND_HINT, hints[-1].end() + _AROUND_HINT
    return 0, 0


def _meaning(found: re.Match[str], today: date) -> str:
    is_chinese = not found[0].isascii()
    if named := found["named"]:
        if named in _YEARS:
            return _shifted(today, "year", _YEARS[named], is_chinese)
        return _shifted(today, "day", _DAYS[named], is_chinese)
    if number := found["count"] or found["zh_count"]:
        count = int(number) if number.isdigit() else _COUNTS.get(number)
        unit = _UNITS[found["counted"] or found["zh_counted"]]
        return _shifted(today, unit, -count, is_chinese) if count else ""
    step, name = _STEPS[found["step"] or found["zh_step"]], found["unit"] or found["zh_unit"]
    if name in _UNITS:
        return _shifted(today, _UNITS[name], step, is_chinese)
    if is_chinese:  # its weeks start on Monday, so the day is certain
        days = 7 * step + _CHINESE_WEEKDAYS.index(name[-1]) - today.weekday()
        return _shifted(today, "day", days, is_chinese)
    # English speakers disagree on which Friday "next Friday" is, so only the past is resolved.
    is_past_weekday = step < 0 and name.title() in _WEEKDAYS
    return f"the {name.title()} before {_day(today, is_chinese)}" if is_past_weekday else ""


def _shifted(today: date, unit: Unit, count: int, is_chinese: bool) -> str:
    """A time `count` units from today, no more exactly than the unit says."""
    if unit == "day":
        return _day(today + timedelta(count), is_chinese)
    if unit == "year":
        return f"{today.year + count}年" if is_chinese else str(today.year + count)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 + count, 12)
        return f"{year}年{month + 1}月" if is_chinese else f"{_MONTHS[month]} {year}"
    day, side = _day(today, is_chinese), (count > 0) - (count < 0)
    if is_chinese:
        span = "周末" if unit == "weekend" else f"{abs(count) or 1}周"
        return day + {-1: "之前的", 0: "所在的", 1: "之后的"}[side] + span
    span = f"{abs(count)} {unit}s" if abs(count) > 1 else f"the {unit}"
    return " ".join([span, {-1: "before", 0: "of", 1: "after"}[side], day])


def _day(day: date, is_chinese: bool) -> str:
    if is_chinese:
        return f"{day.year}年{day.month}月{day.day}日"
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"
