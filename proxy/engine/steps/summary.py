"""The `summary` step: a model's summary stands in for the turns that were cut."""

from dataclasses import dataclass
from typing import Annotated

import msgspec
from pydantic import Field

from proxy.core.memo import Memo
from proxy.core.options import Share, Tokens
from proxy.core.plan import Need, Plan
from proxy.engine.quoting import quoted
from proxy.engine.scene import Scene
from proxy.engine.step import Step
from proxy.engine.steps.decisions import DecisionsStep

_INTRO = "A summary of the earlier part of this conversation. It is background, not a request."
_FRAMING = 40
# Sizes move in steps, so that a slightly longer system prompt does not void stored summaries.
_SIZE_STEP = 50


class Summary(msgspec.Struct, frozen=True, array_like=True):
    text: str
    stop: int
    """It covers this many messages of the history. Any after them are still to be folded in."""
    problem: str = ""
    """Why it covers less than was asked for."""


@dataclass(frozen=True, slots=True)
class SummaryNeed(Need):
    """Met with a `Summary`."""

    cuts: tuple[int, ...]
    next_cut: int | None
    """The cut to prepare for in the background."""
    size: int
    model: str | None
    wait: float


_wrapped: Memo[tuple[str, str], tuple[str, int]] = Memo(1_000_000, lambda wrapped: wrapped[1])


class SummarisingStep(Step):
    """The options of a step that has a model write for it."""

    model: str | None = None
    """The summariser. By default it is the request's own model."""
    wait: Annotated[float, Field(ge=0)] = 20
    """How many seconds a request waits for the summariser before it goes on without."""


class SummaryStep(SummarisingStep):
    """Summarise what `cut` dropped, in the room that it reserved."""

    name = "summary"
    needs_reserve = True

    max_tokens: Tokens = 1000
    """A summary that outgrows this, or the reserve, is condensed again."""
    share: Share = 1.0
    """The share of the reserve that it may take."""
    background: bool = True
    """Prepare the next summary shortly before it is due. Turn off for a single-slot server."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        next_cut = plan.next_cut if self.background else None
        if not plan.cuts and next_cut is None:
            return plan
        size = min(
            (int(plan.reserve * self.share) - _FRAMING) // _SIZE_STEP * _SIZE_STEP, self.max_tokens
        )
        if size <= 0:
            return plan.warn("there is no room for a summary") if plan.cuts else plan
        if "summary" not in scene.supplied:
            need = SummaryNeed("summary", plan.cuts, next_cut, size, self.model, self.wait)
            return plan.needing(need)
        summary = scene.supplied["summary"]
        if not isinstance(summary, Summary):
            return plan

        lead = plan.conversation.lead
        if summary.text:
            text, tokens = _wrapped.fetch(
                (summary.text, plan.tokenizer.name), lambda: _wrap(summary.text, plan)
            )
            reason = f"a model's summary of the dropped turns, in {size} tokens"
            covers = (lead, lead + summary.stop)
            plan = plan.insert("opening", "summary", text, reason, tokens=tokens, covers=covers)
        if summary.problem:
            plan = plan.warn(f"{summary.problem}; a digest stands in until the next cut")
            plan = DecisionsStep().digest(plan, since=lead + summary.stop)
        return plan


def _wrap(summary: str, plan: Plan) -> tuple[str, int]:
    text = quoted("summary", _INTRO, summary)
    return text, plan.tokenizer.count(text)
