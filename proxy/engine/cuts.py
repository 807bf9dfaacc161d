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
from functools import cached_property
from typing import NamedTuple

from proxy.core.conversation import Conversation
from proxy.core.memo import Memo
from proxy.core.plan import Plan

_TURN = re.compile("(?<![ut])u")
_REQUEST_END = re.compile("(?<=[^a])(?=a)")
_NEAR = 0.8
_WORTH_REMEMBERING = 8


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


_walks: Memo[tuple[bytes, Marks], tuple[str, list[int], list[Cut]]] = Memo(
    400_000, lambda walk: len(walk[0])
)


class Walk:
    def __init__(
        self,
        conversation: Conversation,
        marks: Marks,
        offsets: list[int] | None = None,
        carried: Sequence[int] | None = None,
    ) -> None:
        """`offsets` gives messages other sizes than their own.

        `carried[n]` is what the messages before `n` still cost after they are cut.
        """
        self._conversation, self._marks, self._carried = conversation, marks, carried
        self._roles, self._offsets = conversation.roles, offsets or conversation.offsets

    def cuts(self) -> list[Cut]:
        """Every cut so far, oldest first."""
        conversation, marks = self._conversation, self._marks
        count, lead = len(conversation), conversation.lead
        if self._size(lead, count) <= marks.first and marks.max_turns is None:
            return []
        cuts = self._known_cuts()
        start, end = cuts[-1] if cuts else (lead, lead)
        while end < count and (over := self._passes_mark_at(start)) <= count:
            request = _REQUEST_END.search(self._roles, max(over, end + 1))
            end = request.start() if request else count
            for at in self._cut_points(start, end):
                if at > start:
                    cuts.append(Cut(at, end))
                    start = at
        if len(cuts) > _WORTH_REMEMBERING and self._carried is None:
            _walks.put(self._name, (self._roles, self._offsets, cuts))
        return cuts

    def upcoming(self, start: int) -> int | None:
        """Where the next cut will fall, once it is near."""
        count = len(self._roles)
        near = self._size(start, count) > self._mark(start) * _NEAR
        return self._planned(start, count) if near else None

    @cached_property
    def _turns(self) -> list[int]:
        return turn_starts(self._conversation)

    @cached_property
    def _name(self) -> tuple[bytes, Marks]:
        return self._conversation.fingerprint(self._conversation.lead + 2), self._marks

    def _known_cuts(self) -> list[Cut]:
        """Those of an earlier request that this one continues, to save walking there again."""
        roles, offsets, cuts = _walks.get(self._name) or ("", [0], [])
        continues = self._roles.startswith(roles) and self._offsets[: len(offsets)] == offsets
        usable = continues and self._carried is None
        return [cut for cut in cuts if cut.made_at < len(roles)] if usable else []

    def _mark(self, start: int) -> int:
        return self._marks.first if start == self._conversation.lead else self._marks.high

    def _size(self, start: int, end: int) -> int:
        """The history of the request that ends at `end`, were it cut at `start`."""
        offsets, task = self._offsets, task_of(self._conversation, start)
        size = offsets[end] - offsets[start]
        size += offsets[task + 1] - offsets[task] if 0 <= task < start else 0
        return size + (self._carried[task] if self._carried and task > 0 else 0)

    def _passes_mark_at(self, start: int) -> int:
        """The least number of messages that is too large, or has too many turns."""
        room = self._mark(start) - self._size(start, start)
        over = bisect_right(self._offsets, self._offsets[start] + room)
        if self._marks.max_turns is not None:
            surplus = bisect_left(self._turns, start) + self._marks.max_turns + 1
            over = min(over, self._turns[surplus] + 1) if surplus < len(self._turns) else over
        return over

    def _cut_points(self, start: int, end: int) -> list[int]:
        marks = self._marks
        current = bisect_left(self._turns, end) - 1
        if current < 0:
            return []
        spared = max(self._turns[max(current - marks.keep_turns, 0)], start)
        if self._size(spared, end) > marks.spare:
            spared = max(self._turns[current], start)
        elif marks.max_turns is not None:
            return [spared]
        furthest = spared if self._size(spared, end) <= marks.spare else self._newest_step(end)

        planned = min(self._planned(start, end) or furthest, furthest)
        if self._size(planned, end) <= marks.low + (marks.high - marks.low) // 3:
            return [planned]
        # The last message overshot the mark by so much that the planned cut is not enough.
        at = max(planned, bisect_left(self._offsets, self._offsets[end] - marks.low))
        while at < furthest and not (
            may_open(self._roles, at) and self._size(at, end) <= marks.low
        ):
            at += 1
        return [planned, min(at, furthest)]

    def _planned(self, start: int, end: int) -> int | None:
        """The cut that would take a history at the mark to the low mark.

        It is known before it is due, so that a summary of what it drops can be ready in time.
        """
        stride = max(self._mark(start) - self._marks.low, 1)
        earliest = bisect_left(self._offsets, self._offsets[start] + stride)
        return next((at for at in range(earliest, end) if may_open(self._roles, at)), None)

    def _newest_step(self, end: int) -> int:
        """Where the protected end of the request that ends at `end` starts."""
        roles = self._roles
        question = roles.rfind("u", 0, end)
        call = roles.rfind("a", 0, max(roles.rfind("t", 0, end), 0))
        if call > question or (call >= 0 and roles[:end].rstrip("u").endswith("t")):
            return call if may_open(roles, call) else roles.rfind("u", 0, call)
        return question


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
    latest = min(conversation.step, conversation.unread, len(roles) - 1)
    return [at for at in range(roles.find("u"), latest + 1) if may_open(roles, at)]


def cut_at(plan: Plan, start: int, reason: str, view: Conversation | None = None) -> Plan:
    """Drop the history before `start`, but for the user message that its turn began with."""
    start = min(start, plan.conversation.unread)
    task = task_of(view or plan.conversation, start)
    if task < 0:  # only a greeting stands before it
        return plan
    plan = plan.drop(plan.conversation.lead, task, reason).drop(task + 1, start, reason)
    return plan.keep(task, task + 1, "it set the task that follows") if task < start else plan


def may_open(roles: str, at: int) -> bool:
    """A user message can open the history, and so can the next step of a tool loop.

    A remark that comes with a result belongs to that step.
    """
    follows_result = roles[at - 1 : at] == "t" and roles.rfind("u", 0, at) >= 0
    return roles[at] == ("a" if follows_result else "u")
