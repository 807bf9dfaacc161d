"""The few prefixes that a record keeps agree with the prompt that was sent."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.archive.prefixes import footprint, read_footprint
from proxy.core.errors import CannotFit
from proxy.dialects.registry import DIALECTS
from proxy.review.billing.every_prefix import visit_of
from tests.support.dialects import PATHS, planned_in, request_in
from tests.support.generated import conversations, requests_of
from tests.support.planning import MODELS

MODES = ["auto", "window", "budget", "agent", "lean"]


@pytest.mark.parametrize("name", PATHS)
@settings(max_examples=25)
@given(messages=conversations(), mode=st.sampled_from(MODES), budget=st.sampled_from([700, 2500]))
def test_sizes_and_breakpoints_are_those_of_the_prompt(name, messages, mode, budget):
    dialect, body = DIALECTS[name], request_in(name, requests_of(messages)[-1])
    request, model = dialect.parse(json.dumps(body).encode()), MODELS.named(body["model"])
    try:
        plan = planned_in(name, body, mode, budget).plan
    except CannotFit:
        return
    sent = dialect.parse(dialect.render(request, plan, model).data)
    prompt = dialect.read(sent, model)
    kept = read_footprint(
        footprint(request, dialect.read(request, model), model, (plan, sent.body))
    )
    every = visit_of(sent, prompt, model, 0).prefixes

    def is_among(size, sizes):
        return any(size == pytest.approx(other, abs=25, rel=0.02) for other in sizes)

    assert kept.sent.sizes == sorted(kept.sent.sizes)
    assert kept.sent.sizes[-1:] in ([], [plan.tokens])
    assert all(is_among(size, every.sizes) for size in kept.sent.sizes)
    marked = [every.sizes[at] for at, _ in every.breakpoints]
    assert all(is_among(kept.sent.sizes[at], marked) for at, _ in kept.sent.breakpoints)
