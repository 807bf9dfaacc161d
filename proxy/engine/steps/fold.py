"""The `fold` step: shrink an agent's history in rare batches."""

from typing import NamedTuple

from msgspec.structs import replace

from proxy.core.memo import Memo
from proxy.core.options import Share
from proxy.core.plan import Place, Plan
from proxy.engine.cuts.carried import carried_past
from proxy.engine.cuts.cutting import cut_at, fits_in, marks_for, upcoming
from proxy.engine.cuts.points import Points
from proxy.engine.loops.clearing import Note, clear_output
from proxy.engine.loops.record import write_record
from proxy.engine.quoting import quoted
from proxy.engine.results import as_parts
from proxy.engine.room import history_room, steady_room
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_INTRO = "A record of your earlier steps. Their output is not shown; the sources are intact."
_WRAPPER = 32
_SMALLEST_USEFUL_LISTS = 250
# An agent's system prompt varies little.
_BAND = 1 / 16


class _Room(NamedTuple):
    """Tokens for what stands in for the steps before a cut."""

    state: int
    lists: int
    cleared: int

    def within(self, tokens: int) -> _Room:
        """Cleared steps make way first, then the lists, and the state only in part."""
        state = max(min(self.state, tokens), self.state // 2)
        lists = max(min(self.lists, tokens - state), self.lists // 4)
        return _Room(state, lists, max(min(self.cleared, tokens - state - lists), 0))


class _Folded(NamedTuple):
    """All that one cut decided. It stands until the next."""

    start: int
    notes: list[Note]
    record: str
    tokens: int
    losses: tuple[str, ...]


_folds: Memo[tuple[object, ...], _Folded] = Memo(
    1_500_000, lambda folded: 100 * len(folded.notes) + folded.tokens + 50
)


class FoldStep(Step):
    """At a cut, clear old tool output, then fold the oldest steps into a record."""

    name = "fold"

    state: Share = 0.14
    """The share of the room for the plan, conclusions, changed files and last test result."""
    record: Share = 0.06
    """The share for the list of folded steps and the names seen in them."""
    cleared: Share = 0.025
    """The share for old steps that stay, with notes in place of their output."""
    reserve: Share = 0.0
    """The share that is left for a later step, such as `summary`."""
    low: Share = 0.1
    """Recent steps grow into the rest, and a cut leaves about this share of it."""

    @property
    def leaves_reserve(self) -> bool:
        return self.reserve > 0

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        conversation, limits = plan.conversation, scene.limits
        room, steady = history_room(plan, limits), steady_room(plan, limits, _BAND)
        history = conversation.size(conversation.lead, len(conversation))
        if history <= room and not self.reserve:
            return plan
        # What the conversation opens with is likely to stay, so shares are of the rest.
        whole = steady
        steady -= min(conversation.size(conversation.lead, conversation.first_answer), steady // 2)
        lists = max(int(steady * self.record), min(_SMALLEST_USEFUL_LISTS, steady // 4))
        shares = _Room(int(steady * self.state), lists, int(steady * self.cleared))
        reserve = int(steady * self.reserve)
        set_aside = sum(shares) + reserve + _WRAPPER

        plan = replace(plan, keeps_words="all", reserve=reserve)
        marks = marks_for(steady - set_aside, self.low, limits)
        # The first cut has to make room for the record as well.
        points = Points(conversation, marks._replace(first=whole - marks.low))
        cuts = points.cuts(fits_in(room - set_aside, plan, limits)) if history > room else ()
        if self.reserve:
            plan = replace(plan, next_cut=upcoming(plan, points, cuts, room - set_aside))
        if not cuts:
            return plan

        # The record makes way for a newest step that would not fit beside it.
        cut = cuts[-1]
        taken = conversation.size(cut, len(conversation)) + carried_past(plan, cut, room).tokens
        if (left := room - taken - reserve - _WRAPPER) < sum(shares):
            shares = shares.within(left)
        key = (conversation.fingerprint(cut + 1, conversation.lead), room, shares)
        folded = _folds.fetch(
            (*key, plan.tokenizer.name), lambda: _fold(plan, points, cut, room, shares)
        )
        return _apply(replace(plan, cuts=cuts, irreducible=True), scene, folded)


def _fold(plan: Plan, points: Points, cut: int, room: int, shares: _Room) -> _Folded:
    """It reads no message after the cut, so that it holds still as the loop goes on."""
    loop, tokenizer = plan.conversation, plan.tokenizer
    # Old steps stay only within the turn, as an earlier turn would bring its own task along.
    task = loop.task_of(cut)
    steps = [at for at in points.openings if task < at <= cut]
    start, notes = clear_output(loop, steps, cut, shares.cleared, tokenizer)
    carried = carried_past(plan, start, room)
    if carried.pinned != carried_past(plan, cut, room).pinned:
        start, notes, carried = cut, [], carried_past(plan, cut, room)

    folded = [at for at in range(loop.head, start) if at not in carried.pinned]
    cleared = {note.message for note in notes}
    record = write_record(
        loop,
        folded=folded,
        hidden=sorted({*folded, *cleared} - carried.quoted),
        shown=range(start, cut + 1),
        quoted={*carried.pinned, *carried.quoted},
        for_state=shares.state,
        for_lists=shares.lists,
        tokenizer=tokenizer,
    )
    text = quoted("record", _INTRO, record.text) if record.text else ""
    return _Folded(start, notes, text, tokenizer.count(text), record.losses)


def _apply(plan: Plan, scene: Scene, folded: _Folded) -> Plan:
    loop, start = plan.conversation, folded.start
    plan = cut_at(plan, start, scene.limits, "folded into the record at a cut")
    for index, text, tokens, reason in folded.notes:
        plan = plan.rewrite(index, as_parts(loop[index], text), reason, tokens=tokens)
    if folded.record:
        place: Place = "task" if loop.voices[start] == "a" else "turn"
        reason = "the plan, conclusions, changed files, what was run and the names seen"
        covers = (loop.lead, start)
        plan = plan.insert(
            place, "record", folded.record, reason, tokens=folded.tokens, covers=covers
        )
    return replace(plan, warnings=(*plan.warnings, *folded.losses))
