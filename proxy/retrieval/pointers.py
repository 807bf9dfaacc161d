"""The passages that a question points to by a speaker's name, a date or a section's number."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from proxy.retrieval.dates import Date
from proxy.retrieval.index import Index
from proxy.retrieval.priors import Signals
from proxy.retrieval.query import Query

_CHINESE_NUMBERS = {name: str(n) for n, name in enumerate("一二三四五六七八九十", 1)}
_OWN_NUMBER = re.compile(
    r"(?:(?:section|chapter|part|article) |第)?([\d.]*\d|[一二三四五六七八九十](?=[、章节条]))",
    re.I,
)


def speakers_named(index: Index, query: Query) -> list[str]:
    """The speakers that the question names, in its order."""
    lowered = query.text.lower()
    named = [
        name
        for name in index.priors.speakers
        if name in query.words or (not name.isascii() and name in lowered)
    ]
    return sorted(named, key=lowered.find)


def dated(index: Index, date: Date | None) -> Signals:
    """Signals for what was said at the time asked about."""
    if date is None:
        return {}
    traits = index.traits
    in_month = traits["month"] == date.month
    if date.year:
        in_month &= traits["year"] == date.year
    year = date.year or int(traits["year"][in_month].max(initial=0))
    if not year or not date.day:
        return {"in_month": in_month}
    days_later = traits["day"] - date._replace(year=year).ordinal
    return {"in_month": in_month, "near_day": (days_later >= -1) & (days_later <= 7)}


def sectioned(index: Index, names: Sequence[str]) -> Signals:
    """A signal for the sections asked for by number: the text's own number, or else ours."""
    if not names:
        return {}
    wanted = np.zeros(len(index.passages), np.bool_)
    for name in names:
        number = _CHINESE_NUMBERS.get(name, name.lstrip("§"))
        own = _numbered(index, number) if name[0] != "§" else np.zeros_like(wanted)
        if not own.any() and number.isdecimal() and int(number):
            own = index.traits["section"] == int(number)
        wanted |= own
    # Of several documents that have such a section, the newest is likeliest meant.
    newest = index.traits["source"] == index.traits["source"][wanted].max(initial=0)
    return {"named_section": wanted * (1 + newest.astype(np.float32))}


def _numbered(index: Index, number: str) -> NDArray[np.bool_]:
    """The passages under a heading that the text itself gives this number, or one below it."""
    titles, every_title = set(), [passage.title for passage in index.passages.without_text()]
    for title in set(every_title):
        own = _OWN_NUMBER.match(title)
        if own and f"{_CHINESE_NUMBERS.get(own[1], own[1])}.".startswith(f"{number}."):
            titles.add(title)
    return np.array([title in titles for title in every_title])
