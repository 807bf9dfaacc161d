"""Ranking a shortlist of turns, and writing the best of it as materials."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np

from proxy.core.body import digest
from proxy.core.conversation import Message, Role
from proxy.core.material import Material
from proxy.core.model import Tokenizer
from proxy.retrieval.index import index_of
from proxy.retrieval.query import Query
from proxy.retrieval.ranking import rank, with_the_rest
from proxy.retrieval.reading import Passage
from proxy.retrieval.relative_dates import resolved
from proxy.sources.memory.past.profile import about_self
from proxy.sources.memory.past.store import HeldTurn
from proxy.sources.memory.past.turns import size_of
from proxy.text.importance import is_question

SOURCE = "remember"
_MOST_TOKENS = 3600
# Excerpts are never cached, so a question that nothing bears on gets few.
_TOKENS_BY_STRENGTH = (0, 0.02, 0.2, 0.5), (0, 300, 600, _MOST_TOKENS)
_LABEL_TOKENS = 3
_MOST_STATEMENTS = 40
_MOST_DATES = 2
_RECENCY = 0.2
"""A later statement may correct an earlier one, so it has the better claim to room."""


def excerpts_for(
    query: Query, turns: Sequence[HeldTurn], tokenizer: Tokenizer, is_opening: bool
) -> list[Material]:
    """The passages that bear on a question, oldest first. A weight says how one ranks."""
    spoken = list(_messages(turns))
    index = index_of([message for _, message in spoken], tokenizer)
    ranking = rank(index, query)
    order, worth = ranking.order, np.interp(ranking.strength, *_TOKENS_BY_STRENGTH)
    if query.about_whole and not (is_opening and query.about_chat):
        return []  # "summarise this" means something in the present conversation
    # What such a question needs may have been said in other words.
    if query.about_past or (is_opening and is_question(query.text) and ranking.strength > 0):
        order, worth = with_the_rest(index, ranking), np.float64(_MOST_TOKENS)

    best, total = list[int](), 0
    for at in order.tolist():
        if (total := total + index.passages[at].tokens + _LABEL_TOKENS) > worth:
            break
        best.append(at)
    materials = []
    for place, at in sorted(enumerate(best), key=lambda each: each[1]):
        passage = index.passages[at]
        held, message = spoken[passage.source]
        line = f"{message.role}: {'… ' if passage.start else ''}{passage.wording.strip()}"
        line += _dates_meant(passage)
        materials.append(
            Material(
                source=SOURCE,
                name=f"conversation {held.conversation}",
                text=line,
                version=_day_of(held),
                kind="past",
                tokens=tokenizer.count(f"{line}\n"),
                weight=round(1 - place / len(best), 4),
                spoken=message.role == "user",
            )
        )
    return materials


def statements_in(turns: Sequence[HeldTurn], tokenizer: Tokenizer) -> list[Material]:
    """What the user said about themselves, oldest first. Said twice, it has its later place."""
    latest: dict[str, tuple[float, HeldTurn]] = {}
    for place, held in enumerate(turns):
        for score, sentence in about_self(held.turn.said):
            latest.pop(sentence, None)
            latest[sentence] = (score + _RECENCY * place / len(turns), held)
    best = set(sorted(latest, key=lambda sentence: latest[sentence][0])[-_MOST_STATEMENTS:])
    return [
        Material(
            source=SOURCE,
            name=f"conversation {held.conversation}",
            text=f"user: {sentence}",
            version=_day_of(held),
            kind="profile",
            tokens=tokenizer.count(f"user: {sentence}\n"),
            weight=round(min(score / 2, 1), 3),
            spoken=True,
        )
        for sentence, (score, held) in latest.items()
        if sentence in best
    ]


def _messages(turns: Sequence[HeldTurn]) -> Iterator[tuple[HeldTurn, Message]]:
    """The turns as one long chat. A stamp opens each conversation, for the ranking to go by."""
    opened = None
    for held in turns:
        sides: tuple[tuple[Role, str], ...] = (
            ("user", held.turn.said),
            ("assistant", held.turn.answer),
        )
        for role, text in sides:
            if not text:
                continue
            if opened != (opened := (held.conversation, _day_of(held))):
                text = f"[{_day_of(held)}] {text}"
            yield held, Message(role, (text,), digest(f"{role}:{text}".encode()), size_of(text), 0)


def _dates_meant(passage: Passage) -> str:
    """When "last week" was. Without it, models repeat the words as they stand."""
    meant = resolved(passage.wording, passage.date) if passage.date else ()
    notes = [f'"{phrase}" means {meaning}' for phrase, meaning in meant[:_MOST_DATES]]
    return f"\n({'; '.join(notes)})" if notes else ""


def _day_of(held: HeldTurn) -> str:
    return held.turn.day or datetime.fromtimestamp(held.created, UTC).date().isoformat()
