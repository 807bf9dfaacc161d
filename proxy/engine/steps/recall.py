"""The `recall` step: quote what the newest question needs from the turns that were cut."""

from proxy.core.options import Tokens
from proxy.core.plan import Plan
from proxy.engine.room import ceiling_for
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_LEAST_ROOM = 30


class RecallStep(Step):
    """Put excerpts of what was dropped or shortened before the question, in the reserved room."""

    name = "recall"
    needs_reserve = True

    unsure: Tokens | None = None
    """The most that it takes when the ranking is in doubt. By default that is all the room."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        if not plan.reserve:
            return plan
        taken = sum(insert.tokens for insert in plan.inserts if insert.place == "question")
        free = ceiling_for(plan, scene.limits) - plan.tokens
        room = min(plan.reserve_left - taken, free) - plan.insert_overhead("question")
        if room < _LEAST_ROOM:
            return plan
        # It brings numpy, which requests that fit should not wait for.
        from proxy.engine.recall.recalling import recall

        return recall(plan, scene, room, self.unsure)
