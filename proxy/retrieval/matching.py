"""How well each passage, and the stretch of text around it, matches a question's words."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from proxy.retrieval.arrays import opens_run
from proxy.retrieval.embeddings import Vectors
from proxy.retrieval.index import Index
from proxy.retrieval.languages import ENGLISH, UNKNOWN
from proxy.retrieval.numbering import FIRST_TERM, Numbers, terms_of
from proxy.retrieval.terms import stems

_ABSENT = -2
"""The term of a word that does not occur."""
_MOST_TERMS = 24
_SHORT_QUESTION = 8
"""A question of more terms than this brings its own synonyms."""
_BLOCK = 3
"""Stretches of text are scored by blocks of this many passages."""


class Match(NamedTuple):
    """Scores from 0 to 1 for each passage, as a share of the best passage's."""

    alone: Vectors
    around: Vectors
    """For the exchange and the topic that it is part of."""
    coverage: float
    """How much of the question the best stretch of text accounts for, from 0 to 1."""
    coverage_alone: float
    """The same for the best single passage."""


class _Hits(NamedTuple):
    """Where a question's terms occur. Each term is a row, and each row and passage comes once."""

    rows: Numbers
    passages: Numbers
    counts: Vectors
    weights: Vectors
    """By row."""
    missing: float
    """The weight of the terms that have no row, because they occur nowhere."""


def match(
    index: Index, words: Sequence[str], borrowed: Sequence[str] = (), language: str = UNKNOWN
) -> Match:
    """BM25 at three scales, in which a word near in meaning counts as part of an occurrence.

    An answer seldom repeats the question's words, but the turns around it have them between them.
    """
    size = len(index.passages)
    rows, passages, counts, weights, missing = _hits(index, words, borrowed, language)
    capped = np.minimum(counts, 1)
    spread = np.bincount(rows, capped, len(weights))
    rarity = (weights * np.log((size + 1) / (spread + 0.5))).astype(np.float32)
    gains = rarity[rows] * counts / (counts + index.priors.damping[passages])
    alone = np.bincount(passages, gains, size).astype(np.float32)

    width = math.ceil(size / _BLOCK)
    blocks = np.bincount(rows * width + passages // _BLOCK, capped, len(weights) * width)
    exchange = _blurred(blocks.astype(np.float32).reshape(-1, width), 1, 0.4)
    topic = _blurred(_blurred(exchange, 2, 0.5), 4, 0.4)
    exchange /= exchange + 1
    topic /= topic + 1
    around = np.zeros(width, np.float32)
    for scale in (exchange, topic):
        # A word that runs through the whole conversation marks no stretch of it.
        marks = weights * np.log(1.02 / (scale.sum(axis=1) / width + 0.01))
        around += _relative(np.einsum("t,tb->b", marks, scale)) / 2

    possible = float(rarity.sum()) + missing * math.log(2 * size + 2) + 1e-6
    best_stretch = float(np.einsum("t,tb->b", rarity, exchange).max())
    return Match(
        _relative(alone),
        around.repeat(_BLOCK)[:size],
        min(1.7 * best_stretch / possible, 1.0),
        min(2 * float(alone.max()) / possible, 1.0),
    )


def _hits(index: Index, words: Sequence[str], borrowed: Sequence[str], language: str) -> _Hits:
    lexicon = index.lexicon
    own = dict(zip(stems(words), words, strict=True))
    # The word vectors are English. Other languages have more endings than the stemmers know.
    by_meaning = 0 < len(own) <= _SHORT_QUESTION and language in (ENGLISH, UNKNOWN, "cjk")
    by_spelling = len(own) <= _MOST_TERMS and language not in (ENGLISH, "cjk")
    wanted, missing = [], 0.0
    for term, weight in _weighted(index, list(own.values()), list(own)):
        if term != _ABSENT or by_meaning or by_spelling:
            wanted.append((term, weight))
        else:
            missing += weight
    wanted = _rarest(index, wanted, _MOST_TERMS)
    if borrowed:
        others = {
            stem: word
            for word, stem in zip(borrowed, stems(borrowed), strict=True)
            if stem not in own
        }
        known = dict(_weighted(index, list(others.values()), list(others)))
        lent = [(term, weight) for term, weight in known.items() if term != _ABSENT]
        lent = _rarest(index, lent, _MOST_TERMS - len(wanted))
        # Together, the borrowed words count about as much as the question's own.
        share = min(0.5, max(len(own), 2) / max(len(lent), 1))
        wanted += [(term, weight * share) for term, weight in lent]

    terms = np.array([term for term, _ in wanted], np.int64)
    weights = np.array([weight for _, weight in wanted], np.float32)
    rows, amounts = np.arange(len(terms)), np.ones(len(terms), np.float32)
    near = []
    if by_meaning:
        near.append(lexicon.related(list(own.values()), weights))
    if by_spelling:
        near.append(lexicon.spelled_alike(list(own), index.postings))
    for near_rows, near_terms, nearness in near:
        other = near_terms != terms[near_rows]
        rows = np.concatenate([rows, near_rows[other]])
        amounts = np.concatenate([amounts, nearness[other]])
        terms = np.concatenate([terms, near_terms[other]])
    which, passages = index.postings.occurrences(terms)
    size = len(index.passages)
    rows = rows[which]
    pairs = rows * size + passages
    # Mostly in order already, which a stable sort is quick to see.
    order = pairs.argsort(kind="stable")
    firsts = opens_run(pairs[order]).nonzero()[0]
    counts, kept = np.add.reduceat(amounts[which[order]], firsts), order[firsts]
    return _Hits(rows[kept], passages[kept], counts, weights, missing)


def _weighted(index: Index, words: list[str], their_stems: list[str]) -> list[tuple[int, float]]:
    """Each word's term, which may be `_ABSENT`, and its weight."""
    terms = terms_of(words)
    terms[(terms >= FIRST_TERM) & ~index.postings.has(terms)] = _ABSENT
    return list(zip(terms.tolist(), index.lexicon.weights(terms, their_stems), strict=True))


def _rarest(index: Index, wanted: list[tuple[int, float]], most: int) -> list[tuple[int, float]]:
    if len(wanted) <= most:
        return wanted
    frequencies = index.postings.ranges(np.array([term for term, _ in wanted]))[1]
    return [wanted[at] for at in np.argsort(frequencies, kind="stable")[:most]]


def _blurred(counts: Vectors, distance: int, share: float) -> Vectors:
    """Each block also gets a share of the counts that stand `distance` before and after it."""
    lent, blurred = counts * np.float32(share), counts.copy()
    blurred[:, distance:] += lent[:, :-distance]
    blurred[:, :-distance] += lent[:, distance:]
    return blurred


def _relative(scores: Vectors) -> Vectors:
    return scores / np.float32(max(float(scores.max()), 1e-6))
