"""The `cut` step: drop the oldest history, rarely and in large pieces."""

from collections.abc import Callable
from typing import Annotated

from msgspec.structs import replace
from pydantic import Field

from proxy.core.conversation import Conversation
from proxy.core.options import Share
from proxy.core.plan import Plan, Quote
from proxy.engine.cuts.cutting import cut_at, fits_in, marks_for, upcoming
from proxy.engine.cuts.points import Points, turn_cuts
from proxy.engine.highlights import question_answered
from proxy.engine.quoting import quoted
from proxy.engine.room import ceiling_for, history_room, steady_room
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_ROOMY = 0.7


class CutStep(Step):
    """Past a high mark, drop the oldest turns down to a low mark."""

    name = "cut"

    reserve: Share = 0.0
    """The share of the room that is left for what later steps carry over from dropped turns."""
    low: Share = 0.4
    """A cut leaves about this share of the high mark."""
    keep_turns: Annotated[int, Field(ge=0)] = 0
    """A cut spares this many turns before the current one, if they fit."""
    turns: Annotated[int, Field(ge=1)] | None = None
    """Also keep from this many turns to twice as many. `X-Context-Turns` overrides it."""
    system_step: Share = 0.33
    """Cuts hold while the system prompt varies within a band of this share of the limit."""

    @property
    def leaves_reserve(self) -> bool:
        return self.reserve > 0

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation, limits = plan.conversation, scene.limits
        turns = 0 if limits.fills or not self.turns else scene.turns or self.turns
        cuts = turn_cuts(conversation, turns) if turns else ()
        is_over = plan.tokens > ceiling_for(plan, limits)
        if not (cuts or is_over or self.reserve):
            return plan

        steady = steady_room(plan, limits, self.system_step)
        reserve = int(steady * self.reserve)
        high = history_room(plan, limits) - reserve
        points = Points(conversation, marks_for(steady - reserve, self.low, limits))
        fits, passed = fits_in(high, plan, limits), f"{2 * turns - 1} turns"
        if is_over:
            roomy = fits_in(int(high * _ROOMY), plan, limits)
            spared = _spared(conversation, turns or self.keep_turns, fits, roomy)
            if (by_size := points.cuts(fits, spared))[-1:] > cuts[-1:]:
                cuts, passed = by_size, f"{high} tokens"
        next_cut = upcoming(plan, points, cuts, high) if self.reserve else None
        plan = replace(plan, cuts=cuts, next_cut=next_cut, reserve=reserve)
        if not cuts:
            return plan
        reason = f"older than the cut made when the history passed {passed}"
        return _with_open_question(cut_at(plan, cuts[-1], limits, reason), cuts[-1])


def _spared(
    conversation: Conversation,
    turns: int,
    fits: Callable[[int], bool],
    is_roomy: Callable[[int], bool],
) -> int | None:
    """The start of the turns that a cut should leave alone.

    Those that were not asked for must leave room to grow, or the next cut would follow at once.
    """
    starts = conversation.turns
    if turns and starts and fits(asked := starts[max(len(starts) - 1 - turns, 0)]):
        return asked
    return next((start for start in starts[-2:] if is_roomy(start)), None)


def _with_open_question(plan: Plan, start: int) -> Plan:
    """A history that opens on "yes" needs the question that it answers."""
    span = question_answered(plan.conversation, start)
    if span is None or plan.keeps(start - 1):
        return plan
    asked = plan.conversation[start - 1].text[slice(*span)]
    text = quoted("earlier", "The end of your last message:", asked)
    reason = "the first message that stays answers this question"
    return plan.insert("turn", "question", text, reason, quotes=(Quote(start - 1, *span),))
