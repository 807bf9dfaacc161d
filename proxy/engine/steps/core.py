"""The `core` step: core items join the system prompt."""

from proxy.core.plan import Plan
from proxy.engine.scene import Scene
from proxy.engine.step import Step


class CoreStep(Step):
    """Add the core items. List it first, so that later steps leave room for them."""

    name = "core"

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        for item in scene.materials:
            if item.kind == "core":
                reason = f"the core item {item.name!r} is never left out"
                plan = plan.insert("system", "core", item.text, reason, tokens=item.tokens)
        return plan
