"""What the steps that share out a prompt agree on."""

from proxy.core.conversation import Conversation
from proxy.core.plan import CARRIED, Plan
from proxy.engine.limits import Limits
from proxy.engine.scene import Scene

SMALLEST_CACHED = 1024
"""Providers cache no shorter prefix than this."""


def fixed_tokens(plan: Plan) -> int:
    """The size of the tools and the system prompt, with what the mode adds to it."""
    conversation = plan.conversation
    added = [each for each in plan.inserts if each.place == "system"]
    own = sum(each.tokens for each in added if each.section not in CARRIED)
    return conversation.extra + conversation.offsets[conversation.lead] + own


def ceiling_for(plan: Plan, limits: Limits) -> int:
    """The target, raised where the system prompt and tools alone have used up a soft cap.

    Otherwise such a bot would never see the question that a user's "yes" answers.
    """
    fixed = fixed_tokens(plan)
    if fixed < limits.target:
        return limits.target
    raised = fixed + limits.target // 4
    return raised if limits.hard is None else min(raised, limits.hard)


def history_room(plan: Plan, limits: Limits) -> int:
    """The room for all but the system prompt and tools."""
    return max(ceiling_for(plan, limits) - fixed_tokens(plan), 0)


def steady_room(plan: Plan, limits: Limits, band: float) -> int:
    """About the history's room, but the same while the system prompt varies within a band.

    Bands are this share of the target wide, and narrower where little room is left.
    """
    room, width = history_room(plan, limits), int(limits.target * band)
    while room < width:
        width //= 2
    if not width:
        return room
    return min(room // width * width, limits.target - width) + width * 3 // 4


def filling_mark(plan: Plan, scene: Scene, share_of_window: float) -> int:
    """The size at which a prompt counts as full: this share of the window, or a lower cap."""
    if scene.limits.fills:
        return ceiling_for(plan, scene.limits)
    of_window = max(int(scene.model.window * share_of_window), fixed_tokens(plan))
    return min(ceiling_for(plan, scene.limits), of_window)


def uses_tools(conversation: Conversation) -> bool:
    """Whether a tool loop may follow the question. The answer is the same throughout that loop."""
    return conversation.offers_tools or "t" in conversation.voices[: conversation.question]
