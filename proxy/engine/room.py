"""What the steps that share out a prompt agree on."""

from proxy.core.conversation import Conversation
from proxy.core.plan import Plan
from proxy.engine.check import ceiling_for, fixed_tokens
from proxy.engine.scene import Scene

_FRAMING = 10


def filling_mark(plan: Plan, scene: Scene, share_of_window: float) -> int:
    """The size at which a prompt counts as full: this share of the window, or a lower cap."""
    of_window = max(int(scene.model.window * share_of_window), fixed_tokens(plan))
    return min(ceiling_for(plan, scene.limits), of_window)


def uses_tools(conversation: Conversation) -> bool:
    """Whether a tool loop may follow the question. The answer is the same throughout that loop."""
    return conversation.extra > _FRAMING or "t" in conversation.roles[: conversation.question]
