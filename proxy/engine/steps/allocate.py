"""The `allocate` step: hold history to its share, and leave the rest for recall."""

from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.options import Share
from proxy.core.plan import Plan
from proxy.engine.check import fixed_tokens
from proxy.engine.cuts import Marks, Walk, cut_at, may_open
from proxy.engine.instructions import instruction_allowance
from proxy.engine.materials import room_wanted
from proxy.engine.room import filling_mark, uses_tools
from proxy.engine.scene import Scene
from proxy.engine.step import Step
from proxy.text.sections import DOCUMENT_TOKENS

_SMALLEST_CACHED = 1024
"""Providers cache no shorter prefix than this."""
_LOW = 0.3
_LAST_EXCHANGE = 0.6
"""The last exchange outranks recall, so it may take this much of the room, whatever its share."""
_SMALLEST_OVERVIEW = 80


class AllocateStep(Step):
    """Cut history to its share, and give the long texts in it as overviews.

    All that precedes the question is decided as it stood when the question was asked, and a tool
    loop has room of its own. So the prompt up to the question holds still through the loop.
    """

    name = "allocate"

    starts_at: Share = 0.8
    """Nothing changes until the prompt reaches this share of the model's window, or the cap."""

    @property
    def leaves_reserve(self) -> bool:
        return True

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation, question = plan.conversation, plan.conversation.question
        mark, fixed = filling_mark(plan, scene, self.starts_at), fixed_tokens(plan)
        materials = room_wanted(scene)
        if plan.tokens + materials <= mark or "u" not in conversation.roles:
            return plan
        room = (
            mark - fixed - instruction_allowance(conversation, scene.target) - plan.size(question)
        )
        share = max(min(scene.share("history"), room // 2, room - materials), 0)
        # With no cache to keep warm, older turns do better to compete for a place by relevance.
        plan = _cut_earlier_turns(plan, share if fixed + share >= _SMALLEST_CACHED else 0, room)
        plan = _list_dropped_documents(plan, share // 4)

        room -= sum(plan.size(at) for at in plan.kept if conversation.lead <= at < question)
        if not plan.cuts and min(plan.replaced, default=question) >= question:
            # There is nothing to recall, so that share flows to the loop.
            return _fit_loop(plan, max(room - materials, room // 2))
        loop = min(scene.share("history"), max(room - materials, room // 2) // 2)
        reserve = room - loop * uses_tools(conversation)
        return replace(_fit_loop(plan, loop), reserve=max(reserve, 0))


def _cut_earlier_turns(plan: Plan, high: int, room: int) -> Plan:
    conversation = plan.conversation
    lead, question, roles = conversation.lead, conversation.question, conversation.roles
    start = question
    if high:
        cuts = Walk(conversation, Marks(high, high, int(high * _LOW), high)).cuts()
        start = next((cut.start for cut in reversed(cuts) if cut.made_at <= question + 1), lead)

    asked = roles.rfind("u", 0, len(roles[:question].rstrip("us")))
    if start > asked >= 0:
        plan, start = _keep_last_exchange(plan, asked, int(room * _LAST_EXCHANGE))
    reason = f"beyond the history's share ({high} tokens)" if high else "before the last exchange"
    kept = cut_at(plan, start, f"{reason}; recall brings back what the question needs")
    return kept if kept.kept == plan.kept else replace(kept, cuts=(start,))


def _keep_last_exchange(plan: Plan, asked: int, room: int) -> tuple[Plan, int]:
    """Whole if it fits; else with overviews for its long texts, or without its tool calls too."""
    conversation, question = plan.conversation, plan.conversation.question
    if conversation.size(asked, question) <= room:
        return plan, asked
    from proxy.engine.documents import outline_documents

    answer = conversation.roles.rfind("a", asked, question)
    starts = [asked, answer] if answer > 0 and may_open(conversation.roles, answer) else [asked]
    each = max(room // 5, _SMALLEST_OVERVIEW)
    for start in starts:
        kept = sorted({asked, *range(start, question)}, key=plan.size)
        # The shortest stay whole, as long as there is room for the overviews of the others.
        whole = 0
        while kept and whole + plan.size(kept[0]) + each * (len(kept) > 1) <= room:
            whole += plan.size(kept.pop(0))
        long = [at for at in kept if plan.size(at) > 2 * each and conversation.roles[at] != "s"]
        if long == kept:
            shortened = outline_documents(plan, sorted(long), each, room - whole)
            if whole + sum(map(shortened.size, long)) <= room:
                return shortened, start
    return plan, question


def _list_dropped_documents(plan: Plan, room: int) -> Plan:
    messages, stop = plan.conversation.messages, plan.cuts[-1] if plan.cuts else 0
    long = [at for at, each in enumerate(messages[:stop]) if each.tokens >= DOCUMENT_TOKENS]
    given = [at for at in long if messages[at].role in ("user", "tool") and at not in plan.kept]
    if not given:
        return plan
    from proxy.engine.documents import list_documents

    return list_documents(plan, given, room)


def _fit_loop(plan: Plan, room: int) -> Plan:
    """Earlier results of the turn under way shrink to what bears on it; then the oldest go."""
    conversation, question = plan.conversation, plan.conversation.question
    earlier = range(question + 1, conversation.step)
    if not earlier or conversation.size(question + 1, len(conversation)) <= room:
        return plan
    from proxy.engine.documents import focus_document

    each = max(room // 4, 3 * _SMALLEST_OVERVIEW)
    long = {
        at
        for at in range(question + 1, len(conversation))
        if conversation.roles[at] == "t"
        and conversation[at].tokens > max(2 * each, DOCUMENT_TOKENS)
    }
    # The walk sees the turn alone, with each result at the size that it will have later.
    sizes = {question: 0} | dict.fromkeys(long, each)
    turn = [
        replace(conversation[at], tokens=sizes.get(at, conversation[at].tokens))
        for at in range(question, len(conversation))
    ]
    cuts = Walk(Conversation(turn), Marks(room, room, int(room * _LOW), room)).cuts()
    start = question + (cuts[-1].start if cuts else 0)
    plan = plan.drop(question + 1, start, f"older steps of a tool loop that passed {room} tokens")
    if cuts:
        plan = plan.warn(
            "older steps of this tool loop were dropped; `agent` keeps a record of them"
        )
    for at in sorted(long):
        if start <= at < conversation.step:
            plan = focus_document(plan, at, conversation.question_text, each)
    return plan
