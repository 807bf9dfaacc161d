"""What can be said of each passage before any question is known."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxy.core.body import digest
from proxy.core.conversation import Message
from proxy.retrieval.arrays import opens_run
from proxy.retrieval.embeddings import Vectors
from proxy.retrieval.numbering import FIRST_TERM, Numbered, Numbers
from proxy.retrieval.reading import REMARK_TOKENS, Passage
from proxy.retrieval.relative_dates import RELATIVE_WORDS
from proxy.retrieval.terms import words
from proxy.text.importance import importance, is_question

Signals = dict[str, NDArray[np.float32] | NDArray[np.bool_]]
"""A value for each passage, under the name of its weight."""
Table = NDArray[np.void]
TRAITS = np.dtype(
    [
        ("identity", "i8"),
        *[(name, "i4") for name in ("source", "tokens", "terms", "speaker", "section", "day")],
        *[(name, "i2") for name in ("month", "year")],
        *[(name, "?") for name in ("by_user", "by_assistant", "asks")],
        *[(name, "?") for name in ("timed", "stamped", "may_date")],
        *[(name, "f4") for name in ("wording", "first_person")],
    ],
    align=True,
)

_TIME_WORDS = frozenset(
    words(
        "yesterday today tonight tomorrow ago last next recently just week weekend month year "
        "years monday tuesday wednesday thursday friday saturday sunday"
    )
) | {"昨天", "今天", "明天", "上周", "下周", "周末", "星期", "去年", "今年", "明年", "最近", "月"}
_OWN_WORDS = frozenset({"i", "my", "me", "we", "our", "我"})
_TELLING_WORDS = _TIME_WORDS | _OWN_WORDS | RELATIVE_WORDS
_TELLING_SYLLABLES = [word for word in _TELLING_WORDS if not word.isascii()]


class Priors(NamedTuple):
    """What is known of the passages without a question: one value for each, unless it says so."""

    merits: Signals
    damping: Vectors
    """BM25's allowance for length."""
    repeated: NDArray[np.bool_]
    """The same is said again later."""
    unit: Numbers
    """Passages that are read together, as those of a short message are, share a number."""
    unit_starts: Numbers
    """The first passage of each unit."""
    speakers: Mapping[str, int]
    """Names that speak often enough to be people, and not just a word before a colon."""


def traits_of(
    passages: Sequence[Passage],
    authors: Sequence[Message],
    found: Numbered,
    speakers: dict[str, int],
) -> Table:
    """A row for each passage. `found` are their words; a new speaker is added to `speakers`."""
    size = len(passages)
    lengths = np.bincount(found.texts[found.terms >= FIRST_TERM], minlength=size).tolist()
    each = zip(passages, authors, _telling_words(found, size), lengths, strict=True)
    return np.array([_row(*facts, speakers) for facts in each], TRAITS)


def _telling_words(found: Numbered, size: int) -> list[set[str]]:
    """Which of them each text has."""
    telling: list[set[str]] = [set() for _ in range(size)]
    is_telling = np.array([word in _TELLING_WORDS for word in found.words], np.bool_)
    places = is_telling[found.spellings].nonzero()[0]
    for text, at in zip(
        found.texts[places].tolist(), found.spellings[places].tolist(), strict=True
    ):
        telling[text].add(found.words[at])
    for words_of_text, syllables in zip(telling, found.syllables, strict=True):
        if syllables:
            words_of_text.update([word for word in _TELLING_SYLLABLES if word in syllables])
    return telling


def _row(
    passage: Passage, message: Message, telling: set[str], terms: int, speakers: dict[str, int]
) -> tuple[float, ...]:
    date = passage.date
    # Wording tells little inside a long text, and judging it there would double the cost.
    wording = importance(passage.wording) if message.tokens < REMARK_TOKENS else 0.1
    # "Yes" means something else each time it is said, and so does a remark on another day.
    place = (passage.source, passage.start) if terms < 4 else ""
    said = f"{place}\0{date.text if date else ''}\0{passage.title}\0{passage.text.strip()}"
    return (
        int.from_bytes(digest(said.encode(errors="replace"))[:8], signed=True),
        passage.source,
        passage.tokens,
        terms,
        speakers.setdefault(passage.speaker, len(speakers)),
        passage.section,
        *((date.ordinal, date.month, date.year) if date else (0, 0, 0)),
        message.role == "user" and not passage.section,
        message.role == "assistant",
        is_question(passage.text),
        not _TIME_WORDS.isdisjoint(telling),
        bool(passage.stamp),
        not RELATIVE_WORDS.isdisjoint(telling),
        wording,
        min(len(_OWN_WORDS & telling), 2),
    )


def priors_of(traits: Table, speakers: Mapping[str, int]) -> Priors:
    size, tokens, terms = len(traits), traits["tokens"], traits["terms"]
    by_user, by_assistant, in_document = (
        traits["by_user"],
        traits["by_assistant"],
        traits["section"] > 0,
    )

    opens_unit = opens_run(traits["source"]) | in_document
    unit = opens_unit.cumsum() - 1
    unit_tokens = np.where(in_document, 200, np.bincount(unit, tokens)[unit])

    said = [tokens[side & ~in_document].sum() + 200 for side in (by_user, by_assistant)]
    # Between two people, one of whom is somewhat more talkative, it comes to nothing.
    imbalance = np.interp(np.log(said[1] / said[0]), (-2, -0.5, 0.5, 2), (-2, 0, 0, 2))
    merits = {
        "wording": traits["wording"],
        "first_person": traits["first_person"],
        "opens_session": traits["stamped"],
        "recency": np.arange(size) / size,
        "length": np.log(unit_tokens + 10),
        "terse_side": imbalance * by_user - imbalance * by_assistant,
    }

    repeated = np.ones(size, np.bool_)
    _, newest_from_end = np.unique(traits["identity"][::-1], return_index=True)
    repeated[size - 1 - newest_from_end] = False
    turns = np.bincount(traits["speaker"], minlength=len(speakers))
    return Priors(
        {name: values.astype(np.float32) for name, values in merits.items()},
        (0.6 + 0.6 * terms / max(terms.sum() / max(size, 1), 1)).astype(np.float32),
        repeated,
        unit,
        np.flatnonzero(opens_unit),
        {name: n for name, n in speakers.items() if name and turns[n] >= max(3, size / 20)},
    )
