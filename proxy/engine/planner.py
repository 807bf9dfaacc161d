"""Runs a mode's steps and the final check."""

from collections.abc import Sequence

from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.errors import CannotFit
from proxy.core.plan import Decision, Plan
from proxy.engine.check import final_check
from proxy.engine.scene import Scene
from proxy.engine.step import Step


def make_plan(
    conversation: Conversation, steps: Sequence[Step], scene: Scene, system: str = ""
) -> Plan:
    """Decide what to send. `system` is the mode's own addition to the system prompt."""
    plan = Plan.untouched(conversation, scene.model.tokenizer)
    if system:
        plan = plan.insert("system", "system", system, "the mode's system prompt")
    for step in steps:
        plan = step.apply(plan, scene)
    return _explained(final_check(plan, scene.limits, scene.model), scene)


def leave_untouched(conversation: Conversation, scene: Scene, budget: int | None) -> Plan:
    """The plan of a mode that never rewrites. The upstream is the judge of its own window."""
    if budget is not None and conversation.tokens > budget:
        raise CannotFit(
            f"The request takes {conversation.tokens} tokens, but X-Context-Budget is {budget} "
            "and this mode never rewrites. Name one that does, such as `window` or `budget`.",
            param="messages",
        )
    plan = Plan.untouched(conversation, scene.model.tokenizer)
    return plan.keep(0, len(conversation), "this mode sends the request as it is")


def _explained(plan: Plan, scene: Scene) -> Plan:
    """Open the plan with the reasons that stand wherever no later decision overrules them."""
    conversation, limits = plan.conversation, scene.limits
    count, lead, question = len(conversation), conversation.lead, conversation.question
    fits = f"it fits within {limits.target_name} ({limits.target})"
    if plan.changes_anything or plan.tokens > limits.target:
        reasons = [
            (0, lead, "the system prompt is protected"),
            (lead, question, f"recent history: {fits}"),
            (question, question + 1, "the newest user message is protected"),
            (question + 1, conversation.step, f"the current turn: {fits}"),
            (conversation.step, count, "the newest step is protected"),
        ]
    else:
        reasons = [(0, count, fits)]
    standing = [
        Decision("keep", reason, start, stop, conversation.size(start, stop))
        for start, stop, reason in reasons
        if start < stop <= count
    ]
    return replace(plan, decisions=(*standing, *plan.decisions))
