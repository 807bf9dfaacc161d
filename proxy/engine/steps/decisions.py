"""The `decisions` step: carry what was settled in dropped turns past the cut."""

from proxy.core.memo import Memo
from proxy.core.options import Share
from proxy.core.plan import Plan, Quote
from proxy.engine.highlights import highlights
from proxy.engine.quoting import quoted
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_INTRO = "Quoted from earlier in this conversation, oldest first. The rest is not shown."
_NOTABLE = 0.3
_NOT_FILLER = 0.01
_notes: Memo[tuple[object, ...], tuple[str, int, tuple[Quote, ...]]] = Memo(
    2_000_000, lambda note: 200 + 3 * len(note[0])
)


class DecisionsStep(Step):
    """Quote earlier decisions and constraints, in the room that `cut` reserved."""

    name = "decisions"
    needs_reserve = True

    importance: Share = 0.6
    """The weight of a sentence's wording."""
    recency: Share = 0.4
    """The weight of its nearness to the cut."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        if not plan.cuts:
            return plan
        return self._quote(plan, "decisions", plan.conversation.lead, _NOTABLE)

    def digest(self, plan: Plan, since: int) -> Plan:
        """In place of a summary: all but filler, as far as there is room."""
        return self._quote(plan, "digest", since, _NOT_FILLER)

    def _quote(self, plan: Plan, section: str, since: int, least: float) -> Plan:
        conversation, cut, room = plan.conversation, plan.cuts[-1], plan.reserve_left

        def write() -> tuple[str, int, tuple[Quote, ...]]:
            wrapper = plan.tokenizer.count(quoted("earlier", _INTRO, ""))
            found = highlights(
                conversation,
                [at for at in range(since, cut) if not plan.keeps(at) and at not in plan.quoted],
                room - wrapper - plan.insert_overhead("opening"),
                plan.tokenizer,
                least=least,
                weights=(self.importance, self.recency),
            )
            text = quoted("earlier", _INTRO, found.text)
            return text, plan.tokenizer.count(text), found.quotes

        history = conversation.fingerprint(cut + 1, conversation.lead)
        key = (history, since, least, room, plan.quoted, plan.tokenizer.name, self)
        text, tokens, quotes = _notes.fetch(key, write)
        if not quotes:
            return plan
        reason = (
            f"the dropped sentences that rank highest by importance and recency, in {room} tokens"
        )
        return plan.insert("opening", section, text, reason, tokens=tokens, quotes=quotes)
