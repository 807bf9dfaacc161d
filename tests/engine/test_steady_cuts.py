"""Cuts hold still when a client changes its newest message, its system prompt or its start."""

import random

import pytest

from tests.support.messages import prose, small_talk, system, user
from tests.support.planning import planned

TURNS = range(150, 190)


def retrieved(n, least, most):
    return f"<context>\n{prose(random.Random(n).randint(least, most), n)}\n</context>\n"


def with_passing_context(talk, n):
    return [*talk[: 2 * n], user(retrieved(n, 20, 500) + talk[2 * n]["content"])]


def with_changing_system(talk, n):
    return [system(retrieved(n, 100, 700)), *talk[: 2 * n + 1]]


def with_sliding_start(talk, n):
    return talk[2 * n - 240 : 2 * n + 1]


@pytest.mark.parametrize("mode", ["normal", "summary", "budget"])
@pytest.mark.parametrize("client", [with_passing_context, with_changing_system, with_sliding_start])
def test_the_history_opens_in_few_ways(mode, client):
    openings = 0
    for seed in range(4):
        talk, starts = small_talk(200, seed=seed), set()
        for n in TURNS:
            received = client(talk, n)
            starts.add(received[planned(received, mode, 6000).plan.cuts[-1]]["content"])
        openings += len(starts)
    assert openings <= 4 * len(TURNS) / 5
