"""The dates that a conversation gives for its messages, and those that a question asks about."""

import re
from datetime import date
from typing import NamedTuple

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_ORDINAL = r"(?:st|nd|rd|th)?"
_FORMS = [
    re.compile(form, re.I | re.A)
    for form in (
        r"\b(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)",
        r"\b(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})\b",
        r"\b(?P<month>0?\d|1[0-2])/(?P<day>\d\d?)/(?P<year>\d{4})\b",
        r"\b(?P<day>\d\d?)/(?P<month>\d\d?)/(?P<year>\d{4})\b",
        r"(?:(?P<year>\d{4}) ?年 ?)?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?",
        rf"\b(?P<day>\d\d?){_ORDINAL} (?:of )?(?P<month>{_MONTH})\b(?:,? (?P<year>\d{{4}}))?",
        rf"\b(?P<month>{_MONTH})\.? (?P<day>\d\d?){_ORDINAL}\b(?:,? (?P<year>\d{{4}}))?",
        rf"\b(?P<month>{_MONTH}),? (?P<year>\d{{4}})",
        rf"\b(?:in|of|during|last|since|early|late|mid)[ -](?P<month>{_MONTH})\b",
    )
]
_HINT = re.compile(rf"\d[-/.]\d|月|\b{_MONTH}\b")
_BRACKETED = re.compile(r"(?:[\[【][^\n\]】]{6,50}[\]】]|[(（][^\n)）]{6,50}[)）]):? ?")
_ANNOUNCED = re.compile(
    r"(?:(?:today is|today's date is|(?:current )?date:|今天是|日期[:：])[^\n.。，]{6,30}[\n.。，]"
    r"|\d[\d/.-]{7,9}[ T,]+\d\d?:\d\d[\d:Z]*(?: ?[ap]m)?(?: -)?) ?",
    re.I,
)


class Date(NamedTuple):
    """As much of a date as was given. What was not is 0."""

    text: str
    year: int
    month: int
    day: int

    @property
    def ordinal(self) -> int:
        return date(self.year, self.month, 1).toordinal() + max(self.day - 1, 0)


class Stamp(NamedTuple):
    """A date that opens a message or a line, as in `[2024-03-01 09:30] Hello`."""

    start: int
    stop: int
    date: Date


def find_date(text: str) -> Date | None:
    if not _HINT.search(text.lower()):
        return None
    for form in _FORMS:
        if found := form.search(text):
            given = found.groupdict()
            name = given["month"][:3].lower()
            month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
            day = int(given.get("day") or 0)
            if 1 <= month <= 12 and day <= 31:
                return Date(found[0], int(given.get("year") or 0), month, day)
    return None


def stamps(text: str) -> list[Stamp]:
    """Every stamp in a message. A date in the middle of a sentence is only mentioned."""
    candidates = [_BRACKETED.match(text) or _ANNOUNCED.match(text)]
    if "\n[" in text:
        candidates += [
            _BRACKETED.match(text, line.end()) for line in re.finditer(r"\n(?=\[)", text)
        ]
    return [
        Stamp(*candidate.span(), found)
        for candidate in candidates
        if candidate and (found := find_date(candidate[0])) and found.year and found.day
    ]
