"""The `current_turn` step: forget everything before the user last spoke."""

from msgspec.structs import replace

from proxy.core.plan import Plan
from proxy.engine.cuts.cutting import cut_at
from proxy.engine.scene import Scene
from proxy.engine.step import Step


class CurrentTurnStep(Step):
    """Drop every turn but the current one."""

    name = "current_turn"

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        turns = plan.conversation.turns
        if not turns or turns[-1] == plan.conversation.lead or scene.limits.fills:
            return plan
        reason = "this mode sends only the current turn"
        return cut_at(replace(plan, keeps_words="turn"), turns[-1], scene.limits, reason)
