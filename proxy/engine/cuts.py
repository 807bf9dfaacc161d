"""Where history is cut, worked out from the history alone.

The walk goes through a conversation from its start, as if each of its requests were arriving.
When a prompt passes the high mark it is cut to the low mark, and then grows again. Appending a
turn therefore never moves an earlier cut, and the prompt's prefix holds still between cuts with
no session state.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from proxy.core.conversation import Conversation
from proxy.core.plan import Plan

_TURN = re.compile("(?<!u)u")
_REQUEST_END = re.compile("(?<=[^a])(?=a)")


@dataclass(frozen=True, slots=True)
class Marks:
    """Sizes of the history alone, without the system prompt and tools."""

    first: int
    """Nothing is cut until the history passes this."""
    high: int
    low: int
    spare: int
    """A cut spares the current turn, and `keep_turns` before it, as long as they fit in this."""
    keep_turns: int = 0
    max_turns: int | None = None
    """More turns than this before the current one bring a cut, however small they are."""


class Cut(NamedTuple):
    start: int
    """The first message that stays. Inside a turn, that turn's user message stays as well."""
    made_at: int
    """How many messages the request had that brought this cut."""


def walk(
    conversation: Conversation, marks: Marks, offsets: Sequence[int] | None = None
) -> list[Cut]:
    """Every cut so far, oldest first. `offsets` gives other sizes than the messages' own."""
    offsets = offsets or conversation.offsets
    roles, count = conversation.roles, len(conversation)
    if offsets[-1] - offsets[conversation.lead] <= marks.first and marks.max_turns is None:
        return []
    turns = turn_starts(conversation)

    def pinned(start: int) -> int:
        task = task_of(conversation, start)
        return offsets[task + 1] - offsets[task] if 0 <= task < start else 0

    def size(start: int, end: int) -> int:
        return offsets[end] - offsets[start] + pinned(start)

    def cut_to_low(start: int, end: int) -> int:
        question = roles.rfind("u", 0, end)
        newest_call = roles.rfind("a", 0, max(roles.rfind("t", 0, end), 0))
        latest = (
            newest_call if newest_call > question and _may_open(roles, newest_call) else question
        )
        at = max(start, bisect_left(offsets, offsets[end] - marks.low))
        while at < latest and not (_may_open(roles, at) and size(at, end) <= marks.low):
            at += 1
        return min(at, latest)

    def cut_point(start: int, end: int) -> int:
        current = bisect_left(turns, end) - 1
        if current < 0:
            return start
        spared = max(turns[max(current - marks.keep_turns, 0)], start)
        if size(spared, end) > marks.spare:
            spared = max(turns[current], start)
        elif marks.max_turns is not None:
            return spared
        lowest = cut_to_low(start, end)
        return min(spared, lowest) if size(spared, end) <= marks.spare else lowest

    cuts: list[Cut] = []
    start, end, high = conversation.lead, conversation.lead, marks.first
    while end < count:
        # Jump to the next request that is over a mark.
        over = bisect_right(offsets, offsets[start] + high - pinned(start))
        if marks.max_turns is not None:
            surplus = bisect_left(turns, start) + marks.max_turns + 1
            over = min(over, turns[surplus] + 1) if surplus < len(turns) else over
        if over > count:
            break
        request = _REQUEST_END.search(roles, max(over, end + 1))
        end = request.start() if request else count

        at = cut_point(start, end)
        if at > start:
            cuts.append(Cut(at, end))
            start, high = at, marks.high
    return cuts


def turn_starts(conversation: Conversation) -> list[int]:
    """A turn is what a user says, and all that follows until they speak again."""
    return [turn.start() for turn in _TURN.finditer(conversation.roles)]


def task_of(conversation: Conversation, index: int) -> int:
    """The user message that this one follows from (itself, if it is one), or -1."""
    return conversation.roles.rfind("u", 0, index + 1)


def openings(conversation: Conversation) -> list[int]:
    """Every place where the kept history may start, in order."""
    roles = conversation.roles
    if "u" not in roles:
        return []
    latest = min(conversation.step, len(roles) - 1)
    return [at for at in range(roles.find("u"), latest + 1) if _may_open(roles, at)]


def cut_at(plan: Plan, start: int, reason: str) -> Plan:
    """Drop the history before `start`, but for the user message that its turn began with."""
    task = task_of(plan.conversation, start)
    plan = plan.drop(plan.conversation.lead, task, reason).drop(task + 1, start, reason)
    return plan.keep(task, task + 1, "it set the task that follows") if task < start else plan


def _may_open(roles: str, at: int) -> bool:
    """A user message can open the history, and so can the next step of a tool loop."""
    return roles[at] == "u" or (roles[at - 1 : at + 1] == "ta" and roles.rfind("u", 0, at) >= 0)
