"""Making a cut in a plan, and telling beforehand whether it will do."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise

from msgspec.structs import replace

from proxy.core.plan import Plan
from proxy.engine.cuts.carried import carried_past
from proxy.engine.cuts.points import Marks, Points
from proxy.engine.limits import Limits
from proxy.engine.room import history_room

_FULL, _NEAR = 0.9, 0.8


def marks_for(high: int, low_share: float, limits: Limits) -> Marks:
    """A request for compaction is not followed by a longer one, so its cut leaves it full."""
    high = max(high, 0)
    return Marks(high, int(high * (_FULL if limits.fills else low_share)))


def upcoming(plan: Plan, points: Points, cuts: tuple[int, ...], high: int) -> int | None:
    """Where the next cut will fall, once the history is near `high` tokens."""
    conversation = plan.conversation
    size = conversation.size(cuts[-1] if cuts else conversation.lead, len(conversation))
    return points.after(cuts) if size > high * _NEAR else None


def fits_in(tokens: int, plan: Plan, limits: Limits) -> Callable[[int], bool]:
    """A test of whether a cut leaves at most this much history, with all that it carries."""
    conversation, room = plan.conversation, history_room(plan, limits)

    def fits(start: int) -> bool:
        rest = conversation.size(start, len(conversation))
        rest -= sum(conversation[at].tokens - plan.size(at) for at in plan.replaced if at >= start)
        return rest <= tokens and rest + carried_past(plan, start, room).tokens <= tokens

    return fits


def cut_at(plan: Plan, start: int, limits: Limits, reason: str, since: int | None = None) -> Plan:
    """Drop the history before `start`, or that from `since` on, but for what has to stay."""
    conversation = plan.conversation
    if conversation.task_of(start) < 0:  # only a greeting stands before it
        return plan
    pinned = carried_past(plan, start, history_room(plan, limits)).pinned
    first = conversation.lead if since is None else since
    staying = [at for at in sorted(pinned) if at >= first and plan.keeps(at)]
    for before, after in pairwise([first - 1, *staying, start]):
        plan = plan.drop(before + 1, after, reason)
    for at in staying:
        plan = plan.keep(at, at + 1, pinned[at])
    return carry(plan, limits, start)


def carry(plan: Plan, limits: Limits, start: int) -> Plan:
    """Quote what still applies of the messages that are gone before `start`."""
    conversation, room = plan.conversation, history_room(plan, limits)
    carried = carried_past(plan, start, room)
    kept = plan.kept[conversation.lead : bisect_left(plan.kept, start)]
    if not carried.pinned.keys() >= set(kept):
        carried = carried_past(plan, start, room, kept)
    plan = plan.without_carried()
    for place, section, text, tokens, reason, covers in carried.quotations:
        plan = plan.insert(place, section, text, reason, tokens=tokens, covers=covers)
    return replace(plan, quoted=carried.quoted, losses=carried.losses, carried_to=start)
