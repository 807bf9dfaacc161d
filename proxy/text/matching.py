"""How well each passage, and the stretch of text around it, matches a question's words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from proxy.text.embeddings import Vectors
from proxy.text.index import Index
from proxy.text.terms import stems

_MOST_TERMS = 24
_SHORT_QUESTION = 12
"""A question of more terms than this brings its own synonyms."""
_BORROWED_WEIGHT = 1.0


class Match(NamedTuple):
    """Scores from 0 to 1 for each passage, as a share of the best passage's."""

    alone: Vectors
    with_neighbours: Vectors
    with_exchange: Vectors
    with_topic: Vectors
    coverage: float
    """How much of the question the best place in the text accounts for, from 0 to 1."""
    coverage_alone: float
    """The same for the best single passage."""


def match(index: Index, words: Sequence[str], borrowed: Sequence[str]) -> Match:
    """BM25 at four scales, in which a word near in meaning counts as part of an occurrence.

    An answer seldom repeats the question's words, but the turns around it have them between them.
    """
    counts, weights, unmatched = _counts(index, words, borrowed)
    size = len(index.passages)
    spread = np.minimum(counts, 1).sum(axis=1)
    rarity = weights * np.log1p((size - spread + 0.5) / (spread + 0.5))
    alone = _weighed(counts / (counts + index.priors.damping), rarity)

    near = _blurred(np.minimum(counts, 1.5), 1, 0.45)
    exchange = _blurred(_blurred(near, 2, 0.4), 4, 0.25)
    topic = _blurred(_blurred(exchange, 5, 0.5), 12, 0.4)
    with_neighbours = _weighed(_saturated(near), rarity)
    possible = rarity.sum() + unmatched * np.log1p(2 * size + 1)
    coverages = [
        min(float(2 * s.max() / max(possible, 1e-6)), 1.0) for s in (with_neighbours, alone)
    ]
    wide = []
    for scale in map(_saturated, (exchange, topic)):
        # A word that runs through the whole conversation marks no stretch of it.
        marks = weights * np.log(1.02 / (scale.sum(axis=1) / size + 0.01))
        wide.append(_relative(_weighed(scale, marks)))
    return Match(_relative(alone), _relative(with_neighbours), wide[0], wide[1], *coverages)


def _counts(
    index: Index, words: Sequence[str], borrowed: Sequence[str]
) -> tuple[Vectors, Vectors, float]:
    """Occurrences by term and passage, each term's weight, and the weight that has no row."""
    lexicon, size = index.lexicon, len(index.passages)
    own = dict(zip(stems(list(words)), words, strict=True))
    every_stem = list(dict.fromkeys([*own, *stems(list(borrowed))]))
    terms = np.array([lexicon.terms.get(stem, -1) for stem in every_stem], np.int64)
    known = terms >= 0
    weights = np.ones(len(terms), np.float32)
    weights[known] = lexicon.weights[terms[known]]

    expands = 0 < len(own) <= _SHORT_QUESTION
    if expands:
        weights[: len(own)], near_rows, near_terms, nearness = lexicon.related(list(own.values()))
    # Most pairs of Chinese characters straddle two words, so it says little that one is absent.
    weights[~known & ~np.array([stem.isascii() for stem in every_stem], np.bool_)] *= 0.3
    rarity = weights * np.log1p(size / (index.ranges(terms)[1] + 0.5)) * known
    rarity[: len(own)] += 1000 * (known[: len(own)] | expands)
    chosen = np.sort(np.argsort(-rarity, kind="stable")[:_MOST_TERMS])
    chosen = chosen[rarity[chosen] > 0]
    unmatched = 0.0 if expands else float(weights[: len(own)][~known[: len(own)]].sum())
    if lent := int((chosen >= len(own)).sum()):
        weights[len(own) :] *= min(0.5, _BORROWED_WEIGHT * max(len(own), 2) / lent)

    rows, terms = np.arange(len(chosen)), terms[chosen]
    amounts = np.ones(len(chosen), np.float32)
    if expands:
        other = near_terms != terms[near_rows]
        rows = np.concatenate([rows, near_rows[other]])
        amounts = np.concatenate([amounts, nearness[other]])
        terms = np.concatenate([terms, near_terms[other]])
    which, passages = index.occurrences(terms)
    counts = np.zeros(len(chosen) * size, np.float32)
    np.add.at(counts, rows[which] * size + passages, amounts[which])
    return counts.reshape(-1, size), weights[chosen], unmatched


def _blurred(counts: Vectors, distance: int, share: float) -> Vectors:
    """Each passage also gets a share of the counts that stand `distance` before and after it."""
    lent, blurred = counts * np.float32(share), counts.copy()
    blurred[:, distance:] += lent[:, :-distance]
    blurred[:, :-distance] += lent[:, distance:]
    return blurred


def _saturated(counts: Vectors) -> Vectors:
    return counts / (counts + np.float32(1))


def _weighed(scores: Vectors, weights: Vectors) -> Vectors:
    total: Vectors = np.einsum("t,tp->p", weights.astype(np.float32), scores)
    return total


def _relative(scores: Vectors) -> Vectors:
    return scores / np.float32(max(scores.max(), 1e-6))
