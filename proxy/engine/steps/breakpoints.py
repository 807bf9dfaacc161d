"""The `breakpoints` step: ask for caching, where a provider caches only when it is asked."""

from msgspec.structs import replace

from proxy.core.plan import Plan
from proxy.engine.room import SMALLEST_CACHED
from proxy.engine.scene import Scene
from proxy.engine.step import Step


class BreakpointsStep(Step):
    """Mark the prefix for caching, if the client marked nothing and it is likely to be read."""

    name = "breakpoints"

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation = plan.conversation
        if scene.caching != "unmarked" or plan.tokens < SMALLEST_CACHED:
            return plan
        # A write costs more than plain input, so a request that may be the only one gets none.
        if "a" not in conversation.voices.rstrip("a") and not conversation.offers_tools:
            return plan.note("breakpoints", "a first request gets no cache breakpoints")
        reason = "cache breakpoints are added, as this provider caches nothing without them"
        return replace(plan.note("breakpoints", reason), marks_cache=True)
