"""Ranking passages against a question.

A score says, in log odds, how likely a passage's tokens are to be needed. It is the sum of the
signals in `signals.py`, each times its weight in `weights.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from proxy.retrieval.embeddings import Vectors
from proxy.retrieval.index import Index, index_of_texts
from proxy.retrieval.matching import match
from proxy.retrieval.numbering import Numbers
from proxy.retrieval.priors import Signals
from proxy.retrieval.query import Query, read_query
from proxy.retrieval.signals import evidence_for
from proxy.retrieval.weights import WEIGHTS
from proxy.text.tokens import O200K


class Ranking(NamedTuple):
    """An index's passages in the order of their worth to one question."""

    order: Numbers
    """The passages that bear on the question at all, best first and without repeats."""
    scores: Vectors
    """By passage."""
    strength: float
    """From 0 when nothing here is about the question, to 1 when something clearly is."""


def rank(
    index: Index,
    query: Query,
    similarity: Sequence[float] | None = None,
    meaning: Vectors | None = None,
) -> Ranking:
    """Rank an index's passages.

    `similarity` is each one's cosine with the question, from an embeddings endpoint. `meaning` is
    its nearness by the multilingual word vectors, for a question in another language.
    """
    size = len(index.passages)
    if not size:
        return Ranking(np.zeros(0, np.int64), np.zeros(0, np.float32), 0.0)
    if query.about_whole:
        whole = np.arange(size) if query.about_chat else _newest_text(index)
        return Ranking(evenly(index, whole), np.zeros(size, np.float32), 1.0)

    evidence = evidence_for(index, query, similarity, meaning)
    relevance = _weighed(evidence.links, size)
    scores = relevance + _weighed(evidence.merits, size)
    wanted = ~index.priors.repeated
    if not evidence.about_chat:
        wanted &= relevance > 0
    if "named_section" in evidence.links:
        wanted |= evidence.links["named_section"] > 0
    return Ranking(_best_first(np.flatnonzero(wanted), scores), scores, evidence.strength)


def with_the_rest(index: Index, ranking: Ranking) -> Numbers:
    """The ranking's order, and after it the passages that nothing links to the question."""
    rest = ~index.priors.repeated
    rest[ranking.order] = False
    return np.concatenate([ranking.order, _best_first(np.flatnonzero(rest), ranking.scores)])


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


def _weighed(signals: Signals, size: int) -> Vectors:
    total = np.zeros(size, np.float32)
    for name, values in signals.items():
        total += np.float32(getattr(WEIGHTS, name)) * values
    return total


def _newest_text(index: Index) -> Numbers:
    """What "this" means: the newest document that is no old reply, or else everything."""
    traits = index.traits
    is_latest = traits["source"] == traits["source"][-1]
    given = (traits["section"] > 0) & (is_latest | ~traits["by_assistant"])
    if not given.any():
        return np.arange(len(traits))
    return np.flatnonzero(given & (traits["source"] == traits["source"][given][-1]))
