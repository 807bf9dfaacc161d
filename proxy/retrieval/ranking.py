"""Ranking passages against a question.

A score is a weighted sum, in log odds, of how likely a passage is to hold what the question needs.
The weights are in `weights.py`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxy.retrieval.dates import Date
from proxy.retrieval.embeddings import Vectors
from proxy.retrieval.index import Index, index_of_texts
from proxy.retrieval.lexicon import Numbers
from proxy.retrieval.matching import Match, match
from proxy.retrieval.query import Query, read_query
from proxy.retrieval.reading import speaker_of
from proxy.retrieval.terms import words
from proxy.retrieval.weights import WEIGHTS
from proxy.text.tokens import O200K

_CHINESE_NUMBERS = {name: str(n) for n, name in enumerate("一二三四五六七八九十", 1)}
_OWN_NUMBER = re.compile(
    r"(?:(?:section|chapter|part|article) |第)?([\d.]*\d|[一二三四五六七八九十](?=[、章节条]))",
    re.I,
)


class Ranking(NamedTuple):
    """An index's passages in the order of their worth to one question."""

    order: Numbers
    """The passages that bear on the question at all, best first and without repeats."""
    scores: Vectors
    """By passage."""
    strength: float
    """From 0 when nothing here is about the question, to 1 when something clearly is."""


def rank(index: Index, query: Query, similarity: Sequence[float] | None = None) -> Ranking:
    """Rank the passages. `similarity` is each one's cosine with the question, from a model."""
    if not index.passages:
        return Ranking(np.zeros(0, np.int64), np.zeros(0, np.float32), 0.0)
    if query.about_whole:
        whole = np.arange(len(index.passages)) if query.about_chat else _newest_text(index)
        return Ranking(evenly(index, whole), np.zeros(len(index.passages), np.float32), 1.0)
    priors, traits = index.priors, index.traits

    # A speaker's name says whose words to look in. As a term it would find those who address them.
    mentioned = _speakers_named(index, query)
    names = {word for name in mentioned.values() for word in words(name)}
    asker = speaker_of(query.text, 0)
    named = [name for name in mentioned if name != asker]
    own = [word for word in query.words if word not in names] or query.words
    found = match(index, own, () if named else query.borrowed, query.language)
    relevance, strength = _relevance(index, found), found.coverage
    # Such a question is about this conversation even if it shares no word with it.
    if query.about_past or query.about_reply or named:
        relevance, strength = relevance + 0.01, strength + (0.35 if named else 0.2)
    if similarity is not None:
        cosines = np.asarray(similarity, np.float32)
        standing = np.maximum(cosines - cosines.mean(), 0) / (cosines.std() + 1e-6)
        relevance += WEIGHTS.similarity * np.minimum(standing, 6)
        strength = max(strength, (float(standing.max()) - 2) / 3)
    section = _sectioned(index, query.sections)
    for pointed in (_dated(index, query.date), section):
        if pointed is not None and pointed.any():
            relevance, strength = relevance + pointed, 1.0

    scores = relevance + priors.merit
    if not query.about_reply:
        scores += priors.terseness
    if named:
        by_first_named = traits["speaker"] == priors.speakers[named[0]]
        scores += WEIGHTS.named_speaker / len(named) ** 1.5 * by_first_named
    if query.asks_when:
        scores += WEIGHTS.tells_time * traits["timed"]
    wanted = (relevance > 0) & ~priors.repeated
    candidates = np.flatnonzero(wanted if section is None else wanted | (section > 0))
    return Ranking(_best_first(candidates, scores), scores, min(strength, 1.0))


def relevance_of(question: str, texts: Sequence[str]) -> list[float]:
    """How far each text bears on the question, from 0 to 1. Their order plays no part."""
    index = index_of_texts(texts, O200K)
    best = np.zeros(len(texts))
    if index.passages:
        query = read_query(question)
        found = match(index, query.words, language=query.language)
        np.maximum.at(best, index.traits["source"], found.alone * found.coverage_alone)
    return [float(score) for score in best]


def evenly(index: Index, passages: Numbers) -> Numbers:
    """An order of which every start is spread over all the passages, sections' openings first."""
    opens = np.diff(index.traits["section"][passages], prepend=0) > 0
    ordered = []
    for group in (passages[opens], passages[~opens]):
        # Counting with the bits reversed always goes on in the widest gap.
        places = np.arange(len(group))
        mirrored = np.zeros_like(places)
        for bit in range(len(group).bit_length()):
            mirrored = 2 * mirrored + (places >> bit) % 2
        ordered.append(group[np.argsort(mirrored)])
    order = np.concatenate(ordered)
    return order[~index.priors.repeated[order]]


def _best_first(passages: Numbers, scores: Vectors) -> Numbers:
    """The passages by falling score. Scores are rounded, so ties break alike on every machine."""
    rounded = (scores[passages] * -4096).astype(np.int64)
    # Sorting one number that holds both score and position is quicker than a stable sort.
    keys = rounded * len(scores) + passages
    keys.sort()
    return keys % len(scores)


def _relevance(index: Index, found: Match) -> Vectors:
    priors, alone = index.priors, found.alone
    best_of_unit = np.maximum.reduceat(alone, priors.unit_starts)[priors.unit]
    best_nearby = alone.copy()
    for distance in (1, 2, 3):
        np.maximum(best_nearby[distance:], alone[:-distance], out=best_nearby[distance:])
        np.maximum(best_nearby[:-distance], alone[distance:], out=best_nearby[:-distance])
    relevance: Vectors = (
        WEIGHTS.match * alone
        + WEIGHTS.match_in_unit * best_of_unit
        + WEIGHTS.match_nearby * best_nearby
        + WEIGHTS.match_around * found.around
    )
    relevance[1:] += WEIGHTS.follows_asked_match * (alone * priors.asks)[:-1]
    relevance[1:] += WEIGHTS.follows_match * alone[:-1]
    relevance[2:] += WEIGHTS.second_after_match * alone[:-2]
    return relevance


def _speakers_named(index: Index, query: Query) -> dict[str, str]:
    """Each speaker that the question names, in its order, and the name that it uses for them."""
    lowered, named = query.text.lower(), {}
    for name in index.priors.speakers:
        if name in query.words or (not name.isascii() and name in lowered):
            named[name] = name
        # "Deb" for Deborah, or the other way round.
        elif short := [
            word
            for word in query.words
            if min(len(word), len(name)) > 2
            and (name.startswith(word) or word.startswith(name))
            and word.title() in query.text[1:]
        ]:
            named[name] = short[0]
    return dict(sorted(named.items(), key=lambda pair: lowered.find(pair[1])))


def _dated(index: Index, date: Date | None) -> Vectors | None:
    """Scores for what was said at the time asked about, or soon after."""
    if date is None:
        return None
    traits = index.traits
    in_month = traits["month"] == date.month
    if date.year:
        in_month &= traits["year"] == date.year
    scores: Vectors = np.float32(WEIGHTS.in_month) * in_month
    if year := date.year or int(traits["year"][in_month].max(initial=0)):
        later = traits["day"] - date._replace(year=year).ordinal
        if date.day:
            first, last, weight = -1, 7, WEIGHTS.week_after_day
        else:
            first, last, weight = 30, 40, WEIGHTS.just_after_month
        scores += np.float32(weight) * ((later >= first) & (later <= last))
    return scores


def _sectioned(index: Index, names: Sequence[str]) -> Vectors | None:
    """Scores for the sections asked for by number: the text's own number, or else ours."""
    if not names:
        return None
    wanted = np.zeros(len(index.passages), np.bool_)
    for name in names:
        number = _CHINESE_NUMBERS.get(name, name.lstrip("§"))
        own = _numbered(index, number) if name[0] != "§" else np.zeros_like(wanted)
        if not own.any() and number.isdecimal() and int(number):
            own = index.traits["section"] == int(number)
        wanted |= own
    # Of several documents that have such a section, the newest is likeliest meant.
    newest = index.traits["source"] == index.traits["source"][wanted].max(initial=0)
    scores: Vectors = np.float32(WEIGHTS.named_section) * wanted * (1 + newest.astype(np.float32))
    return scores


def _numbered(index: Index, number: str) -> NDArray[np.bool_]:
    """The passages under a heading that the text itself gives this number, or one below it."""
    titles = set()
    for title in {passage.title for passage in index.passages}:
        own = _OWN_NUMBER.match(title)
        if own and f"{_CHINESE_NUMBERS.get(own[1], own[1])}.".startswith(f"{number}."):
            titles.add(title)
    return np.array([passage.title in titles for passage in index.passages])


def _newest_text(index: Index) -> Numbers:
    """What "this" means: the newest document that is no old reply, or else everything."""
    traits = index.traits
    is_latest = traits["source"] == traits["source"][-1]
    given = (traits["section"] > 0) & (is_latest | ~traits["by_assistant"])
    if not given.any():
        return np.arange(len(traits))
    return np.flatnonzero(given & (traits["source"] == traits["source"][given][-1]))
