"""The `cut` step: drop the oldest history, rarely and in large pieces."""

import math
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from proxy.core.options import Share
from proxy.core.plan import Plan, Quote
from proxy.engine.check import ceiling_for, fixed_tokens
from proxy.engine.cuts import Marks, Walk, cut_at
from proxy.engine.highlights import question_answered
from proxy.engine.instructions import instruction_allowance
from proxy.engine.quoting import quoted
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
    system_step: Share = 0.0
    """Round the system prompt up to this share of the limit, so that cuts hold when it varies."""

    @property
    def leaves_reserve(self) -> bool:
        return self.reserve > 0

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation, ceiling = plan.conversation, ceiling_for(plan, scene.limits)
        marks, reserve = self._marks(plan, scene, ceiling)
        walk = Walk(conversation, marks)
        cuts = tuple([cut.start for cut in walk.cuts()])
        if cuts and marks.max_turns is None and plan.tokens <= ceiling:
            # It is over the mark only by rounding.
            return replace(plan, next_cut=cuts[0], reserve=reserve)
        upcoming = walk.upcoming(cuts[-1] if cuts else conversation.lead)
        plan = replace(plan, cuts=cuts, next_cut=upcoming, reserve=reserve)
        if not cuts:
            return plan
        passed = f"{marks.high if cuts[1:] else marks.first} tokens"
        if marks.max_turns is not None:
            passed += f" or {marks.max_turns} turns"
        plan = cut_at(plan, cuts[-1], f"older than the cut made when the history passed {passed}")
        return _with_open_question(plan, cuts[-1])

    def _marks(self, plan: Plan, scene: Scene, ceiling: int) -> tuple[Marks, int]:
        """The marks for the history, and the reserve."""
        step = max(int(scene.target * self.system_step), 1)
        first = max(ceiling - math.ceil(fixed_tokens(plan) / step) * step, 0)
        room = max(first - instruction_allowance(plan.conversation, scene.target), 0)
        reserve = int(room * self.reserve)
        high = room - reserve
        turns = self.turns and (scene.turns or self.turns)
        max_turns = 2 * turns - 1 if turns else None
        marks = Marks(first, high, int(high * self.low), high, turns or self.keep_turns, max_turns)
        return marks, reserve


def _with_open_question(plan: Plan, start: int) -> Plan:
    """A history that opens on "yes" needs the question that it answers."""
    span = question_answered(plan.conversation, start)
    if span is None or start - 1 in plan.kept:
        return plan
    asked = plan.conversation[start - 1].text[slice(*span)]
    text = quoted("earlier", "The end of your last message:", asked)
    reason = "the first message that stays answers this question"
    return plan.insert("opening", "question", text, reason, quotes=(Quote(start - 1, *span),))
