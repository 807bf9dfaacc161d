"""The `cut` step: drop the oldest history, rarely and in large pieces."""

from typing import Annotated, Literal

from msgspec.structs import replace
from pydantic import Field

from proxy.core.options import Share
from proxy.core.plan import Plan
from proxy.engine.check import ceiling_for, fixed_tokens
from proxy.engine.cuts import Marks, cut_at, walk
from proxy.engine.instructions import instruction_allowance
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_BORROWING = 0.6


class CutStep(Step):
    """Past a high mark, drop the oldest turns down to a low mark."""

    name = "cut"

    starts_at: Share = 1.0
    """The first cut comes at this share of the model's window, or at the cap if that is lower."""
    room: Literal["all", "history"] = "all"
    """After that, history may grow to fill the prompt, or only the mode's history share."""
    reserve: Share = 0.0
    """The part of that room that is left for what later steps carry over from dropped turns."""
    low: Share = 0.5
    """A cut leaves this share of the high mark."""
    keep_turns: Annotated[int, Field(ge=0)] = 0
    """A cut spares this many turns before the current one, if they fit."""
    turns: Annotated[int, Field(ge=1)] | None = None
    """Also cut to this many turns on reaching twice as many. `X-Context-Turns` overrides it."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        marks, reserve = self.marks(plan, scene)
        cuts = walk(plan.conversation, marks)
        if not cuts:
            return plan
        passed = f"{marks.high if cuts[1:] else marks.first} tokens"
        if marks.max_turns is not None:
            passed += f" or {marks.max_turns} turns"
        reason = f"older than the cut made when the history passed {passed}"
        plan = cut_at(plan, cuts[-1].start, reason)
        if scene.model.guessed and scene.limits.target_name.startswith("the assumed"):
            plan = plan.warn(
                f"history was cut to an assumed window of {scene.model.window} tokens; "
                "set this model's window in the config"
            )
        return replace(plan, cuts=tuple(cut.start for cut in cuts), reserve=reserve)

    def marks(self, plan: Plan, scene: Scene) -> tuple[Marks, int]:
        """The marks for the history, and the reserve."""
        fixed, ceiling = fixed_tokens(plan), ceiling_for(plan, scene.limits)
        if self.starts_at < 1:
            ceiling = min(ceiling, max(int(scene.model.window * self.starts_at), fixed))
        first = max(ceiling - fixed, 0)
        room = first - instruction_allowance(plan.conversation, scene.target)
        if self.room == "history":
            room = min(room, scene.share("history"))
        reserve = int(max(room, 0) * self.reserve)
        high = max(room - reserve, 0)
        turns = self.turns and (scene.turns or self.turns)
        max_turns = 2 * turns - 1 if turns else None
        # The turn under way outranks older text, so it may borrow beyond the history's share.
        spare = max(high, min(first - reserve, int(first * _BORROWING)))
        spare = spare if self.room == "history" else high
        low = int(high * self.low)
        return Marks(first, high, low, spare, turns or self.keep_turns, max_turns), reserve
