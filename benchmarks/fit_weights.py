"""Fits the ranking's weights to questions whose evidence is known, and prints them.

FILES are as for benchmarks.recall, and each counts as much as any other. A third of each file's
conversations is held out, or of its questions if it has fewer than three conversations. A weight
whose signal the files never show stays as it is. Copy what you accept to
proxy/retrieval/weights.py.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import click
import numpy as np
from numpy.typing import NDArray

from benchmarks.recall import body_of, conversation_of, read_cases, vectors_option
from proxy.cli.terminal import table
from proxy.core.conversation import Message
from proxy.core.options import parse_tokens
from proxy.core.transcript import full_text
from proxy.retrieval.index import Index, index_of
from proxy.retrieval.multilingual import MultilingualVectors
from proxy.retrieval.query import read_query
from proxy.retrieval.signals import evidence_for
from proxy.retrieval.weights import WEIGHTS, Weights
from proxy.text.tokens import O200K

HELD_OUT_EVERY = 3
LABEL_TOKENS = 4
STIFFNESS = 0.002
"""How firmly each weight is held to its present value."""
NEWTON_STEPS = 12

Floats = NDArray[np.floating]


class Example(NamedTuple):
    """One question. Each array has a row for each passage."""

    signals: Floats
    """A column for each weight."""
    tokens: Floats
    evidence: Floats
    """The passage's share of the question's evidence."""
    held_out: bool


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(True, dir_okay=False))
@click.option(
    "--budget",
    type=parse_tokens,
    metavar="TOKENS",
    default="1000",
    show_default=True,
    help="The room for passages in the report. It plays no part in the fit.",
)
@vectors_option
def main(files: tuple[str, ...], budget: int, vectors: MultilingualVectors | None) -> None:
    sets = {file: list(examples_in(Path(file), vectors)) for file in files}
    training = [[each for each in found if not each.held_out] for found in sets.values()]
    for file, examples in zip(sets, training, strict=True):
        if not examples:
            raise click.ClickException(f"{file} has no question whose evidence is in its messages.")
    present = np.array(WEIGHTS)
    fitted = fit(training, present).round(1)
    table(("weight", "now", "fitted"), list(zip(Weights._fields, present, fitted, strict=True)))

    rows = []
    for file, found in sets.items():
        for part, held_out in (("fitted on", False), ("held out", True)):
            if examples := [each for each in found if each.held_out == held_out]:
                shares = [f"{kept(examples, weights, budget):.3f}" for weights in (present, fitted)]
                rows.append((Path(file).name, part, len(examples), *shares))
    click.echo()
    table(("file", "part", "questions", "evidence now", "evidence fitted"), rows)


def fit(sets: Sequence[Sequence[Example]], start: Floats) -> Floats:
    """The weights under which a token drawn by its passage's odds is likeliest to be evidence.

    This is a conditional logit model. Its loss is convex, so Newton's method finds the best.
    """
    weights = start.copy()
    for _ in range(NEWTON_STEPS):
        gradient, curvature = STIFFNESS * (weights - start), STIFFNESS * np.eye(len(start))
        for examples in sets:
            share = 1 / len(sets) / len(examples)
            for signals, tokens, evidence, _ in examples:
                scores = signals @ weights
                chances = tokens * np.exp(scores - scores.max())
                chances /= chances.sum()
                centred = signals - chances @ signals
                gradient -= share * (evidence @ centred)
                curvature += share * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, gradient)
        # Far from the best, a full step can overshoot.
        weights -= step / max(np.abs(step).max(), 1)
    return weights


def kept(examples: Sequence[Example], weights: Floats, budget: int) -> float:
    """The mean share of the evidence in the best passages that fit the budget."""
    shares = []
    for signals, tokens, evidence, _ in examples:
        order = np.argsort(-(signals @ weights), kind="stable")
        shares.append(float(evidence[order][tokens[order].cumsum() <= budget].sum()))
    return mean(shares)


def examples_in(file: Path, vectors: MultilingualVectors | None) -> Iterator[Example]:
    cases = list(read_cases(file))
    for case_number, case in enumerate(cases, 1):
        messages = conversation_of(body_of(case.messages)).messages
        index = index_of(messages, O200K)
        tokens = index.traits["tokens"].astype(float) + LABEL_TOKENS
        for question_number, asked in enumerate(case.questions, 1):
            evidence = _characters_of(asked.evidence, messages, index)
            if evidence.any():
                number = case_number if len(cases) >= HELD_OUT_EVERY else question_number
                signals = _signals(index, asked.question, vectors)
                held_out = number % HELD_OUT_EVERY == 0
                yield Example(signals, tokens, evidence / evidence.sum(), held_out)


def _signals(index: Index, question: str, vectors: MultilingualVectors | None) -> Floats:
    query, meaning = read_query(question), None
    if vectors and index.is_foreign_to(query.language):
        meaning = vectors.nearness(index, query)
    found = evidence_for(index, query, meaning=meaning)
    signals = np.zeros((len(index.passages), len(WEIGHTS)), np.float32)
    for name, values in (found.links | found.merits).items():
        signals[:, Weights._fields.index(name)] = values
    return signals


def _characters_of(evidence: Sequence[str], messages: Sequence[Message], index: Index) -> Floats:
    """How many characters of the evidence each passage has."""
    starts, stops = np.array([(p.start, p.stop) for p in index.passages]).reshape(-1, 2).T
    characters = np.zeros(len(index.passages))
    for source, text in enumerate(map(full_text, messages)):
        for wanted in evidence:
            if (at := text.find(wanted)) >= 0:
                overlap = np.minimum(stops, at + len(wanted)) - np.maximum(starts, at)
                characters += overlap.clip(0) * (index.traits["source"] == source)
    return characters


if __name__ == "__main__":
    main()
