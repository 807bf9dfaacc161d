"""Where history is cut, worked out from the history alone.

The older messages hold a chain of points, one stride apart, and the cut is the first of them that
makes the prompt fit. A client may change the newest message and the system prompt, and drop the
history's start. The first two only decide which point is taken. The chain hangs from a message
that is picked by its content, so it outlasts the third. The prompt's prefix therefore holds still
between cuts, with no session state.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from proxy.core.conversation import Conversation

# The person, pinned files, the notes that open a turn, or the model's next step. See `voices.py`.
_OPENING = re.compile("[up]|(?<![un])n(?=n*u)|(?<=[^upn])a")
_SHORTER_STRIDES = 3
# The chain's origin is among the messages that every request has by the time of its first cut.
_ORIGIN_WITHIN = 0.75


class Marks(NamedTuple):
    """Sizes of the history, which must not vary from one request to the next."""

    high: int
    """About where a cut comes."""
    low: int
    """About what a cut leaves."""
    first: int | None = None
    """What the first cut drops. With this, the chain hangs from the history's start."""


def openings(conversation: Conversation) -> Sequence[int]:
    """Every place where the kept history may start, in order."""
    if conversation.is_plain_chat:
        return conversation.turns
    voices, head = conversation.voices, conversation.head
    first = voices.find("u")
    if first < 0:
        return []
    first = conversation.turns[0] if "p" not in voices[:first] else voices.find("p")
    found = [at.start() for at in _OPENING.finditer(voices, first, conversation.step + 1)]
    if head > conversation.lead:  # an example must not be taken for the task
        found = [at for at in found if at >= head or voices[at] == "p"]
    return found


class Points:
    """The places where one conversation's cuts fall, optionally `among` some messages only."""

    def __init__(
        self, conversation: Conversation, marks: Marks, among: range | None = None
    ) -> None:
        self._conversation, self._offsets, self._marks = conversation, conversation.offsets, marks
        among = range(conversation.lead, len(conversation)) if among is None else among
        self._first, self._end = among.start, among.stop
        self._stride = max(marks.high - marks.low, 1)
        places = openings(conversation)
        first, last = bisect_right(places, among.start), bisect_right(places, among.stop)
        self.openings = list(places[first:last])

    def cuts(self, fits: Callable[[int], bool], spared: int | None = None) -> tuple[int, ...]:
        """Every cut so far, oldest first. The last one fits, if any can.

        It is no later than `spared`, unless nothing else fits.
        """
        latest = self._leaving(self._marks.low // 2)
        latest = latest if spared is None else min(latest, spared)
        passed: list[int] = []
        # Where a whole stride would leave too little, shorter ones go on from the last point.
        for halvings in range(_SHORTER_STRIDES + 1):
            for point in self._chain(passed, self._stride >> halvings):
                if point > latest:
                    break
                passed.append(point)
                if fits(point):
                    return tuple(passed)
        rest = self.openings[bisect_right(self.openings, passed[-1]) :] if passed else self.openings
        return (*passed, *earliest_that_fits(rest, fits))

    def after(self, cuts: Sequence[int]) -> int | None:
        """Where the next cut will fall, if that is known yet."""
        return next(self._chain(cuts, self._stride), None)

    def _leaving(self, tokens: int) -> int:
        return bisect_right(self._offsets, self._offsets[self._end] - tokens) - 1

    def _chain(self, passed: Sequence[int], stride: int) -> Iterator[int]:
        """The points after those passed, as far as the history reaches."""
        point: int | None
        if passed:
            point = passed[-1]
        elif stride < self._stride:
            point = self._first
        elif self._marks.first is None and (point := self._origin()) is not None:
            yield from self._up_to(point, stride)
        elif point := self._next(self._first, self._marks.first or stride):
            yield point
        else:
            return
        while (point := self._next(point, stride)) is not None:
            yield point

    def _origin(self) -> int | None:
        """Of the early turns, the one with the highest digests around it."""
        reach = self._offsets[self._first] + self._marks.high * _ORIGIN_WITHIN
        stop = min(bisect_right(self._offsets, reach), self._end) - 1
        early = self.openings[: bisect_left(self.openings, stop)]
        messages, voices = self._conversation.outlines, self._conversation.voices
        turns = [at for at in early if voices[at] != "a"]
        ranked = [(messages[at - 1].digest, messages[at].digest, at) for at in turns]
        return max(ranked)[-1] if ranked else None

    def _up_to(self, origin: int, stride: int) -> Iterator[int]:
        """The origin and the point before it, unless they would free too little for a cut."""
        for point in (self._before(self._offsets[origin] - stride, stride), origin):
            if point and self._conversation.size(self._first, point) >= stride // 2:
                yield point

    def _next(self, point: int, stride: int) -> int | None:
        offsets = self._offsets
        if (offset := offsets[point] + stride) >= offsets[self._end]:
            return None
        found = self._before(offset, stride)
        if found and offsets[found] - offsets[point] > stride // 2:
            return found
        # A large message stands across the mark, so the cut comes after it.
        at = bisect_right(self.openings, max(found or 0, point))
        return self.openings[at] if at < len(self.openings) else None

    def _before(self, offset: int, stride: int) -> int | None:
        """The last opening up to this many tokens in, or the start of its turn if that is near."""
        at = bisect_left(self.openings, bisect_right(self._offsets, offset))
        if not at:
            return None
        point, turns = self.openings[at - 1], self._conversation.turns
        if self._conversation.is_plain_chat:  # each opening starts a turn
            return point
        turn = turns[max(bisect_right(turns, point) - 1, 0)]
        is_near = self._first < turn < point and self._conversation.size(turn, point) < stride // 4
        return turn if is_near and turn >= self._conversation.head else point


def earliest_that_fits(starts: Sequence[int], fits: Callable[[int], bool]) -> Sequence[int]:
    """The first of these that fits, or else the last, as a list of at most one."""
    at = min(bisect_left(starts, True, key=fits), len(starts) - 1)
    return starts[at:][:1]


def turn_cuts(conversation: Conversation, turns: int) -> tuple[int, ...]:
    """The cuts so far that each left this many earlier turns, once there were twice as many."""
    starts, messages = conversation.turns, conversation.outlines
    if len(starts) <= 2 * turns:
        return ()
    # As with the chain, the count starts from a turn that is picked by its content.
    origin = max(range(1, turns + 1), key=lambda turn: messages[starts[turn] - 1].digest)
    return tuple(starts[origin : len(starts) - turns : turns])
