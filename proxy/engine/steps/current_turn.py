"""The `current_turn` step: forget everything before the user last spoke."""

from proxy.core.plan import Plan
from proxy.engine.cuts import turn_starts
from proxy.engine.scene import Scene
from proxy.engine.step import Step


class CurrentTurnStep(Step):
    """Drop every turn but the current one."""

    name = "current_turn"

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        turns = turn_starts(plan.conversation)
        if not turns:
            return plan
        return plan.drop(plan.conversation.lead, turns[-1], "this mode sends only the current turn")
