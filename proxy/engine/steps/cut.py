"""The `cut` step: drop the oldest history, rarely and in large pieces."""

from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from proxy.core.options import Share
from proxy.core.plan import Plan
from proxy.engine.check import ceiling_for, fixed_tokens
from proxy.engine.cuts import Marks, Walk, cut_at
from proxy.engine.instructions import instruction_allowance
from proxy.engine.scene import Scene
from proxy.engine.step import Step


class CutStep(Step):
    """Past a high mark, drop the oldest turns down to a low mark."""

    name = "cut"

    reserve: Share = 0.0
    """The share of the room that is left for what later steps carry over from dropped turns."""
    low: Share = 0.5
    """A cut leaves this share of the high mark."""
    keep_turns: Annotated[int, Field(ge=0)] = 0
    """A cut spares this many turns before the current one, if they fit."""
    turns: Annotated[int, Field(ge=1)] | None = None
    """Also cut to this many turns on reaching twice as many. `X-Context-Turns` overrides it."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        marks, reserve = self._marks(plan, scene)
        walk = Walk(plan.conversation, marks)
        cuts = tuple([cut.start for cut in walk.cuts()])
        upcoming = walk.upcoming(cuts[-1] if cuts else plan.conversation.lead)
        plan = replace(plan, cuts=cuts, next_cut=upcoming, reserve=reserve)
        if not cuts:
            return plan
        passed = f"{marks.high if cuts[1:] else marks.first} tokens"
        if marks.max_turns is not None:
            passed += f" or {marks.max_turns} turns"
        return cut_at(plan, cuts[-1], f"older than the cut made when the history passed {passed}")

    def _marks(self, plan: Plan, scene: Scene) -> tuple[Marks, int]:
        """The marks for the history, and the reserve."""
        first = max(ceiling_for(plan, scene.limits) - fixed_tokens(plan), 0)
        room = max(first - instruction_allowance(plan.conversation, scene.target), 0)
        reserve = int(room * self.reserve)
        high = room - reserve
        turns = self.turns and (scene.turns or self.turns)
        max_turns = 2 * turns - 1 if turns else None
        marks = Marks(first, high, int(high * self.low), high, turns or self.keep_turns, max_turns)
        return marks, reserve
