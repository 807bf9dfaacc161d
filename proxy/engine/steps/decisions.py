"""The `decisions` step: carry what was settled in dropped turns past the cut."""

from proxy.core.memo import Memo
from proxy.core.options import Share
from proxy.core.plan import Plan, Quote
from proxy.engine.cuts import task_of
from proxy.engine.highlights import highlights
from proxy.engine.quoting import quoted
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_INTRO = "Quoted from earlier in this conversation, oldest first. The rest is not shown."
_notes: Memo[tuple[object, ...], tuple[str, int, tuple[Quote, ...]]] = Memo(
    8_000_000, lambda note: 200 + 3 * len(note[0])
)


class DecisionsStep(Step):
    """Quote earlier decisions and constraints, in the room that `cut` reserved."""

    name = "decisions"

    importance: Share = 0.6
    """The weight of a sentence's wording."""
    recency: Share = 0.4
    """The weight of its nearness to the cut."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        if not plan.cuts:
            return plan
        room = plan.reserve - sum(i.tokens for i in plan.inserts if i.place == "opening")
        history = plan.conversation.fingerprint(plan.cuts[-1] + 1)
        key = (history, room, plan.tokenizer.name, self.importance, self.recency)
        text, tokens, quotes = _notes.fetch(key, lambda: self._note(plan, room))
        if not quotes:
            return plan
        reason = (
            f"the dropped sentences that rank highest by importance and recency, in {room} tokens"
        )
        return plan.insert("opening", "decisions", text, reason, tokens=tokens, quotes=quotes)

    def _note(self, plan: Plan, room: int) -> tuple[str, int, tuple[Quote, ...]]:
        conversation, cut = plan.conversation, plan.cuts[-1]
        task = task_of(conversation, cut)
        wrapper = plan.tokenizer.count(quoted("earlier", _INTRO, ""))
        found = highlights(
            conversation,
            [index for index in range(conversation.lead, cut) if index != task],
            room - wrapper - plan.insert_overhead("opening"),
            plan.tokenizer,
            importance_weight=self.importance,
            recency_weight=self.recency,
        )
        text = quoted("earlier", _INTRO, found.text)
        return text, plan.tokenizer.count(text), found.quotes
