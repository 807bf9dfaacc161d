"""The `memory` step: what this user has asked to have kept."""

from collections.abc import Sequence

from proxy.core.material import Material
from proxy.core.plan import Plan
from proxy.engine.materials import best_that_fit, insert_quoted, room_for
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_INTRO = (
    "Kept from this user's earlier conversations, oldest first. A newer entry overrides an older."
)
_RELEVANCE = 0.65


class MemoryStep(Step):
    """Quote the user's facts before the question, within the memory share."""

    name = "memory"

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        facts = [material for material in scene.materials if material.kind == "memory"]
        is_done = any(decision.section == "memory" for decision in plan.decisions)
        if not facts or is_done or "u" not in plan.conversation.voices:
            return plan
        facts, room = _unsaid(facts, plan), room_for("memory", plan, scene)
        chosen = facts
        if sum(fact.tokens for fact in facts) > room:
            from proxy.retrieval.ranking import relevance_of

            relevance = relevance_of(plan.conversation.question_text, [f.text for f in facts])
            scores = [
                _RELEVANCE * bearing + (1 - _RELEVANCE) * fact.weight
                for bearing, fact in zip(relevance, facts, strict=True)
            ]
            chosen = best_that_fit(facts, _with_corrections(scores, relevance), room)
            left = sum(fact.tokens for fact in facts) - sum(fact.tokens for fact in chosen)
            reason = f"{len(facts) - len(chosen)} facts rank too low for {max(room, 0)} tokens"
            plan = plan.leave_out("memory", left, reason)
            if sum(f.pinned for f in chosen) < sum(f.pinned for f in facts):
                plan = plan.warn("not all pinned facts fit in the memory share")
        reason = f"this user's facts, by relevance, importance and age, in {room} tokens"
        return insert_quoted(plan, "memory", _INTRO, [fact.text for fact in chosen], reason)


def _unsaid(facts: Sequence[Material], plan: Plan) -> list[Material]:
    """The newest facts were often said in the very turns that are sent, and need no repeating."""
    conversation = plan.conversation
    said = "\n".join(conversation[n].text for n in plan.kept if conversation.roles[n] == "u")
    count = len(facts)
    while count and facts[count - 1].spoken and facts[count - 1].text.partition("] ")[2] in said:
        count -= 1
    return list(facts[:count])


def _with_corrections(scores: Sequence[float], relevance: Sequence[float]) -> list[float]:
    """A newer fact on the same subject ranks at least as high, as it may be a correction."""
    raised, leader = [], (0.0, 0.0)
    for score, bearing in zip(scores, relevance, strict=True):
        raised.append(max(score, leader[1]) if bearing >= 0.6 * leader[0] > 0 else score)
        leader = max(leader, (bearing, score))
    return raised
