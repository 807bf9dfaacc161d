"""How the layers share a prompt."""

from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.material import Material
from tests.support.messages import faults, prose, tokens, user, whole_text
from tests.support.planning import planned

SECTIONS = ("rules", "style", "glossary", "terms", "summaries", "progress")


def materials(**lines):
    return [
        Material("anchor", name, "\n".join(f"</{name}> {prose(9, n)}" for n in range(count)))
        for name, count in lines.items()
        if count
    ]


def sizes(plan):
    return {insert.section: insert.tokens for insert in plan.inserts}


@settings(max_examples=60)
@given(st.integers(1, 900), st.integers(0, 3000), st.tuples(*[st.integers(0, 80)] * 6))
def test_the_input_is_whole_and_the_rest_gives_way(words, spare, lines):
    text = prose(words)
    budget = planned([user(text)], "anchor").plan.tokens + spare
    held = materials(**dict(zip(SECTIONS, lines, strict=True)))
    result = planned([user(text)], "anchor", budget, materials=held)
    assert result.sent[-1]["content"].endswith(text)
    assert tokens(result.sent) <= result.plan.tokens <= budget
    assert not faults(result.sent)
    assert all(whole_text(result.sent).count(f"</{name}>") <= 1 for name in SECTIONS[1:])


def test_layers_keep_to_their_shares():
    held = materials(rules=10, glossary=10, style=900, terms=900, summaries=900, progress=900)
    plan = planned([user("Go.")], "anchor", materials=held).plan
    taken = sizes(plan)
    assert 1000 < taken["style"] + taken["glossary"] + taken["terms"] <= 8000 * 0.20
    assert 3000 < taken["summaries"] + taken["progress"] <= 8000 * 0.45
    assert "there is no room for all of the task's style" in plan.warnings


def test_rules_and_needed_terms_borrow_unused_room():
    plan = planned([user("Go.")], "anchor", materials=materials(rules=150, glossary=150)).plan
    assert sizes(plan)["rules"] > 8000 * 0.15 and not plan.warnings


def test_an_input_over_the_soft_cap_still_gets_every_section():
    held = materials(**dict.fromkeys(SECTIONS, 3))
    plan = planned([user(prose(9000))], "anchor", materials=held).plan
    assert set(sizes(plan)) == set(SECTIONS)
