"""The `allocate` step: hold history to its share, and leave the rest for recall."""

from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.options import Share
from proxy.core.plan import CARRIED, Plan
from proxy.engine.cuts.carried import carried_past
from proxy.engine.cuts.cutting import cut_at
from proxy.engine.cuts.points import Marks, Points, openings
from proxy.engine.given import just_given
from proxy.engine.limits import Limits
from proxy.engine.materials import room_wanted
from proxy.engine.room import SMALLEST_CACHED, filling_mark, fixed_tokens, history_room, uses_tools
from proxy.engine.scene import Scene
from proxy.engine.step import Step
from proxy.text.sections import DOCUMENT_TOKENS

_LOW = 0.3
_LAST_EXCHANGE = 0.6
"""The last exchange outranks recall, so it may take this much of the room, whatever its share."""
_GIVEN = 0.97
"""A text that was just given outranks all else, unless the question is about earlier talk."""
_SMALLEST_OVERVIEW, _USEFUL_LIST = 80, 170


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
        if plan.tokens + materials <= mark or "u" not in conversation.voices:
            return plan
        plan = replace(plan, keeps_words="turn")
        limits, nominal = scene.limits, scene.share("history")
        room = mark - fixed - plan.size(question)
        standing = carried_past(plan, question, history_room(plan, limits)).tokens
        plan, left = _fit_history(plan, scene, room, room - standing, materials)
        for_loop = max(left - materials, left // 2)
        if not plan.cuts and min(plan.replaced, default=question) >= question:
            # There is nothing to recall, so that share flows to the loop.
            return _fit_loop(plan, limits, for_loop)

        for_loop, may_loop = min(nominal, for_loop // 2), uses_tools(conversation)
        reserve = left - for_loop if may_loop else left
        # What the reserve would be with every share full. It does not vary with the question.
        steady = mark - limits.for_given - fixed - standing - nominal * (2 if may_loop else 1)
        plan = replace(plan, reserve=max(reserve, 0), steady_reserve=max(steady, 1))
        return _fit_loop(plan, limits, for_loop)


def _fit_history(
    plan: Plan, scene: Scene, room: int, free: int, materials: int
) -> tuple[Plan, int]:
    """The plan for all before the question, and what that leaves of `room`.

    `free` is the room beside what a cut carries. The list of dropped documents does not count.
    """
    conversation, nominal = plan.conversation, scene.share("history")
    share = max(min(nominal, free // 2, free - materials), 0)
    # With no cache to keep warm, older turns do better to compete for a place by relevance.
    high = share if fixed_tokens(plan) + share >= SMALLEST_CACHED else 0
    plan = _cut_earlier_turns(plan, scene.limits, high, nominal, free)
    kept = sum(plan.size(at) for at in plan.kept if conversation.lead <= at < conversation.question)
    for_list = min(share // 4, max(share // 8, _USEFUL_LIST), (free - kept) // 4)
    plan = _list_dropped_documents(plan, for_list)
    carried = sum(each.tokens for each in plan.inserts if each.section in CARRIED)
    return plan, room - kept - carried


def _cut_earlier_turns(plan: Plan, limits: Limits, high: int, nominal: int, room: int) -> Plan:
    """`nominal` is what `high` would be beside a short question."""
    conversation = plan.conversation
    lead, voices = conversation.lead, conversation.voices
    start = turn = conversation.turns[-1]

    # A text for which the cap was raised does not count, so that it brings no cut.
    extra = [at for at in just_given(conversation) if at < turn] if limits.for_given else []

    def fits(start: int) -> bool:
        given = sum([conversation[at].tokens for at in extra if at >= start]) if extra else 0
        return conversation.size(start, turn) - given <= high

    if fits(lead):
        start = lead
    elif high:
        points = Points(conversation, Marks(nominal, int(nominal * _LOW)), range(lead, turn))
        start = max(points.cuts(fits), default=turn)

    asked = voices.rfind("u", conversation.head, turn)
    start = min([start, *_given_that_fit(conversation, room)])
    if start > asked >= 0:
        plan, start = _keep_last_exchange(plan, asked, int(room * _LAST_EXCHANGE))
    reason = f"beyond the history's share ({high} tokens)" if high else "before the last exchange"
    kept = cut_at(plan, start, limits, f"{reason}; recall brings back what the question needs")
    return kept if kept.kept == plan.kept else replace(kept, cuts=(start,))


def _given_that_fit(conversation: Conversation, room: int) -> list[int]:
    """The texts that were just given, if they fit with all that follows them."""
    if not (given := just_given(conversation)):
        return []
    from proxy.retrieval.query import read_query

    looks_back = read_query(conversation.question_text).about_past
    most = room * (_LAST_EXCHANGE if looks_back else _GIVEN)
    return [at for at in given if conversation.size(at, conversation.turns[-1]) <= most]


def _keep_last_exchange(plan: Plan, asked: int, room: int) -> tuple[Plan, int]:
    """Whole if it fits; else with overviews for its long texts, or without its tool calls too."""
    conversation, turn = plan.conversation, plan.conversation.turns[-1]
    # Pinned files stay in any case.
    pin = conversation.voices.find("p", asked, turn)
    stop = pin if pin > 0 else turn
    if conversation.size(asked, stop) <= room:
        return plan, asked
    from proxy.engine.documents import outline_documents

    answer = conversation.voices.rfind("a", asked, stop)
    starts = [asked, answer] if answer in openings(conversation) else [asked]
    each = max(room // 5, _SMALLEST_OVERVIEW)
    for start in starts:
        kept = sorted({asked, *range(start, stop)}, key=plan.size)
        # The shortest stay whole, as long as there is room for the overviews of the others.
        whole = 0
        while kept and whole + plan.size(kept[0]) + (each if len(kept) > 1 else 0) <= room:
            whole += plan.size(kept.pop(0))
        long = [at for at in kept if plan.size(at) > 2 * each and conversation.roles[at] != "s"]
        if long == kept:
            shortened = outline_documents(plan, sorted(long), each, room - whole)
            if whole + sum(map(shortened.size, long)) <= room:
                return shortened, start
    return plan, turn


def _list_dropped_documents(plan: Plan, room: int) -> Plan:
    messages, stop = plan.conversation.outlines, plan.cuts[-1] if plan.cuts else 0
    long = [at for at, each in enumerate(messages[:stop]) if each.tokens >= DOCUMENT_TOKENS]
    given = [at for at in long if messages[at].role in ("user", "tool") and at not in plan.kept]
    if not given:
        return plan
    from proxy.engine.documents import list_documents

    return list_documents(plan, given, room)


def _fit_loop(plan: Plan, limits: Limits, room: int) -> Plan:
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
        if conversation.voices[at] == "t"
        and conversation.outlines[at].tokens > max(2 * each, DOCUMENT_TOKENS)
    }
    # The cut goes by the size that each result will have once it is no longer the newest.
    messages = list(conversation.outlines)
    for at in long:
        messages[at] = replace(messages[at], tokens=each)
    later, start = Conversation(messages, conversation.extra), question + 1
    if later.size(start, len(later)) > room:
        points = Points(later, Marks(room, int(room * _LOW)), range(start, len(later)))
        start = max(points.cuts(lambda at: later.size(at, len(later)) <= room), default=start)
    if start > question + 1:
        reason = f"older steps of a tool loop that passed {room} tokens"
        plan = cut_at(plan, start, limits, reason, since=question + 1).warn(
            "older steps of this tool loop were dropped; `agent` keeps a record of them"
        )
    for at in sorted(long):
        if start <= at < conversation.step:
            plan = focus_document(plan, at, conversation.question_text, each)
    return plan
