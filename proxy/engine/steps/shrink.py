"""The `shrink` step: run other steps, but only when a limit or the bill calls for it."""

from typing import Literal

from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.options import Tokens
from proxy.core.plan import Plan
from proxy.engine.limits import capped
from proxy.engine.paying import why_it_does_not_pay
from proxy.engine.scene import Scene
from proxy.engine.step import OuterStep

Kind = Literal["chat", "loop"]

_NAMES = {"chat": "a chat", "loop": "a tool loop"}
_LOOKED_AT = 16_000
_LOOP_SHARE = 1 / 3


class ShrinkStep(OuterStep):
    """Run these steps if the prompt does not fit, or if shrinking it to `cap` lowers the bill."""

    name = "shrink"

    kind: Kind | None = None
    """Act only on a chat, or only on a tool loop. It goes by the conversation's latest part."""
    cap: Tokens | None = None
    """The size to shrink to once that pays. Without it, only what does not fit is shrunk."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation, limits = plan.conversation, scene.limits
        kind = _kind_of(conversation, min(_LOOKED_AT, limits.target // 2))
        if self.kind not in (None, kind):
            return plan
        smaller = capped(limits, self.cap, conversation)
        if smaller is limits or plan.tokens <= smaller.target:
            obstacle = f"it fits within {smaller.target_name} ({smaller.target})"
        else:
            obstacle = why_it_does_not_pay(conversation, scene, smaller)

        if not obstacle:
            why = f"shrinking it to {smaller.target} tokens lowers the bill"
            scene = replace(scene, limits=smaller)
        elif plan.tokens > limits.target:
            why = f"it is over {limits.target_name} ({limits.target})"
        else:
            return plan.note("shrink", f"the history is left alone, as {obstacle}")
        plan = plan.note("shrink", f"it is treated as {_NAMES[kind]}, as {why}")
        return self.run_steps(plan, scene)


def _kind_of(conversation: Conversation, tokens: int) -> Kind:
    """A loop if much of the last `tokens` went to tools, or the turn under way is a long one.

    The stretch that is looked at moves in jumps, so that the kind seldom changes.
    """
    voices, offsets = conversation.voices, conversation.offsets
    if "t" not in voices:
        return "chat"
    if conversation.size(conversation.question + 1, conversation.step) > tokens * _LOOP_SHARE:
        return "loop"
    jump = max(tokens // 2, 1)
    stop = (offsets[-1] - offsets[conversation.lead]) // jump * jump + offsets[conversation.lead]
    start, in_tools = max(stop - tokens, offsets[conversation.lead]), 0
    for at in reversed(range(len(conversation))):
        if offsets[at + 1] <= start:
            break
        if voices[at] == "t" or conversation.outlines[at].calls:
            in_tools += max(min(offsets[at + 1], stop) - max(offsets[at], start), 0)
    return "loop" if in_tools > (stop - start) * _LOOP_SHARE else "chat"
