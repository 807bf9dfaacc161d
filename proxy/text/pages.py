"""The pages of a text that was read from a PDF, and those that a question names."""

import re

from proxy.text.sentences import Span

_HEADING = re.compile(r"^# Page (\d{1,6})$", re.M)
_NUMBERS = r"\d{1,6}(?: ?(?:[-–~,、和到至]|to|and) ?\d{1,6}){0,9}"
_NAMED = re.compile(rf"\b(?:pages? ?|pp?\. ?)({_NUMBERS})|第 ?({_NUMBERS}) ?页", re.I)
_RANGE = re.compile(r"(\d+)(?: ?(?:[-–~到至]|to) ?(\d+))?")


def page_title(number: int) -> str:
    return f"Page {number}"


def pages_named(question: str) -> list[range]:
    """As in "page 87", "pp. 3-5" or "第87页"."""
    return [
        range(int(first), int(last or first) + 1)
        for named in _NAMED.finditer(question)
        for first, last in _RANGE.findall(named[1] or named[2])
    ]


def page_spans(text: str, wanted: list[range]) -> list[Span]:
    """Where these pages are in the text."""
    headings = list(_HEADING.finditer(text)) if wanted else []
    stops = [*(heading.start() for heading in headings[1:]), len(text)]
    return [
        (heading.start(), stop)
        for heading, stop in zip(headings, stops, strict=False)
        if any(int(heading[1]) in pages for pages in wanted)
    ]
