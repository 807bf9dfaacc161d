"""The shortcuts for a chat of plain turns lead to the same plan as the general rules."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.conversation import Conversation
from tests.support.messages import assistant, prose, system, user
from tests.support.planning import planned

sizes = st.lists(st.sampled_from([1, 20, 60, 300]), min_size=10, max_size=50)


@pytest.mark.parametrize("mode", ["window", "budget", "summary", "agent"])
@settings(max_examples=20)
@given(sizes, st.booleans(), st.sampled_from([1200, 2500]))
def test_the_shortcuts_change_no_plan(mode, sizes, has_system, budget):
    said = [(user, assistant)[n % 2](prose(size, n)) for n, size in enumerate(sizes)]
    messages = [system("Be brief.")] * has_system + said
    quick = planned(messages, mode, budget)
    assert quick.plan.conversation.is_plain_chat
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Conversation, "is_plain_chat", False)
        general = planned(messages, mode, budget)
    assert (quick.plan.decisions, quick.sent) == (general.plan.decisions, general.sent)
