"""The signals by which passages are ranked: for each weight in `weights.py`, a value a passage."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxy.retrieval.embeddings import Vectors
from proxy.retrieval.index import Index
from proxy.retrieval.matching import Match, match
from proxy.retrieval.pointers import dated, sectioned, speakers_named
from proxy.retrieval.priors import Signals
from proxy.retrieval.query import Query
from proxy.retrieval.reading import speaker_of
from proxy.retrieval.terms import words

_MOST_DEVIATIONS = 6
_TOPIC = np.hanning(11)
"""How much each passage of a stretch of text counts towards the one in its middle."""


class Evidence(NamedTuple):
    """All that is known of an index's passages, given one question."""

    links: Signals
    """What links a passage to the question. One without any does not bear on it."""
    merits: Signals
    """What makes a passage likelier to be needed, whether it is linked or not."""
    strength: float
    """From 0 when nothing here is about the question, to 1 when something clearly is."""
    about_chat: bool
    """The question is about this conversation, even if it shares no word with it."""


def evidence_for(
    index: Index,
    query: Query,
    similarity: Sequence[float] | None = None,
    meaning: Vectors | None = None,
) -> Evidence:
    """The signals of an index that has passages. The last two arguments are those of `rank`."""
    # A speaker's name says whose words to look in. As a term it would find those who address them.
    mentioned = speakers_named(index, query)
    names = {word for name in mentioned for word in words(name)}
    asker = speaker_of(query.text, 0)
    named = [name for name in mentioned if name != asker]
    own = [word for word in query.words if word not in names] or query.words
    found = match(index, own, () if named else query.borrowed, query.language)

    links, strength = _matches(index, found), found.coverage
    about_chat = query.about_past or query.about_reply or bool(named)
    if about_chat:
        strength += 0.35 if named else 0.2
    if meaning is not None:
        links = _matches_across(found, _standing(meaning))
    if similarity is not None:
        links["similarity"] = _standing(np.asarray(similarity, np.float32))
    for judged in links.keys() & {"meaning", "similarity"}:
        # Among a few hundred passages, one stands two deviations above the mean by chance.
        strength = max(strength, (float(links[judged].max()) - 2) / 3)
    pointed = dated(index, query.date) | sectioned(index, query.sections)
    if any(signal.any() for signal in pointed.values()):
        links, strength = links | pointed, 1.0
    return Evidence(links, _merits(index, query, named), min(strength, 1.0), about_chat)


def _matches(index: Index, found: Match) -> Signals:
    priors, alone = index.priors, found.alone
    nearby = alone.copy()
    for distance in (1, 2, 3):
        np.maximum(nearby[distance:], alone[:-distance], out=nearby[distance:])
        np.maximum(nearby[:-distance], alone[distance:], out=nearby[:-distance])
    return {
        "match": alone,
        "match_in_unit": np.maximum.reduceat(alone, priors.unit_starts)[priors.unit],
        "match_nearby": nearby,
        "match_around": found.around,
        "follows_asked_match": _moved_on(alone * index.traits["asks"], 1),
        "follows_match": _moved_on(alone, 1),
        "second_after_match": _moved_on(alone, 2),
    }


def _matches_across(found: Match, standing: Vectors) -> Signals:
    """Between languages, only names and figures match as words, and often by accident."""
    edge = len(_TOPIC) // 2
    topic = np.convolve(np.pad(standing, edge, "edge"), _TOPIC / _TOPIC.sum(), "valid")
    return {
        "meaning": standing,
        "meaning_around": topic.astype(np.float32),
        "shared_words": found.alone,
        "shared_words_around": found.around,
    }


def _merits(index: Index, query: Query, named: list[str]) -> Signals:
    merits = dict(index.priors.merits)
    if query.about_reply:
        del merits["terse_side"]
    elif query.about_past:  # then it is the person's own past, which they alone have told
        merits["terse_side"] = merits["terse_side"] * np.float32(1.5)
    if named:
        by_first_named = index.traits["speaker"] == index.priors.speakers[named[0]]
        merits["named_speaker"] = by_first_named / np.float32(len(named))
    if query.asks_when:
        merits["tells_time"] = index.traits["timed"]
    return merits


def _standing(scores: Vectors) -> Vectors:
    """By how many standard deviations each score is above the mean, if it is."""
    deviations: NDArray[np.float32] = (scores - scores.mean()) / (scores.std() + np.float32(1e-6))
    return deviations.clip(0, _MOST_DEVIATIONS)


def _moved_on(values: Vectors, distance: int) -> Vectors:
    """For each passage, the value of the one that stands `distance` before it."""
    moved = np.zeros_like(values)
    moved[distance:] = values[:-distance]
    return moved
