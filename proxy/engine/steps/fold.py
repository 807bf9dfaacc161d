"""The `fold` step: shrink an agent's history in rare batches."""

from itertools import accumulate
from typing import NamedTuple

from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.memo import Memo
from proxy.core.options import Share
from proxy.core.plan import Place, Plan
from proxy.engine.check import ceiling_for, fixed_tokens
from proxy.engine.cuts import Cut, Marks, Walk, cut_at, task_of
from proxy.engine.instructions import instruction_allowance
from proxy.engine.loops.clearing import BULKY, Note, clear_output
from proxy.engine.loops.observations import as_tool_loop, is_labelled
from proxy.engine.loops.record import write_record
from proxy.engine.quoting import quoted
from proxy.engine.results import as_parts, shorten_message
from proxy.engine.scene import Scene
from proxy.engine.step import Step

_TASK = "The user's first message, verbatim."
_RECORD = "Earlier steps, oldest first. Their output is not shown; the sources are intact."
_FRAMING = 48
_LABEL = 4
_SMALLEST_USEFUL_RECORD = 250


class _Insert(NamedTuple):
    place: Place
    section: str
    text: str
    tokens: int
    reason: str


class _Folded(NamedTuple):
    """All that one cut decided. It stands until the next."""

    start: int
    notes: list[Note]
    inserts: list[_Insert]
    lost_instructions: int


_folds: Memo[tuple[object, ...], _Folded] = Memo(
    1_500_000, lambda folded: 100 * len(folded.notes) + sum(i.tokens + 50 for i in folded.inserts)
)


class FoldStep(Step):
    """At a cut, clear old tool output, then fold the oldest steps into a record."""

    name = "fold"

    record: Share = 0.1
    """The share of the room for the record of folded steps and the names seen in them."""
    cleared: Share = 0.05
    """The share for old steps that stay, with notes in place of their output."""
    low: Share = 0.2
    """Recent steps grow into the rest, and a cut leaves this share of it."""

    def apply(self, plan: Plan, scene: Scene) -> Plan:
        first = ceiling_for(plan, scene.limits) - fixed_tokens(plan)
        if plan.conversation.size(plan.conversation.lead, len(plan.conversation)) <= first:
            return plan
        loop = as_tool_loop(plan.conversation)
        room = max(first - instruction_allowance(loop, scene.target), 0)
        high = max(room - self._record_room(room) - int(room * self.cleared) - 2 * _FRAMING, 0)
        marks = Marks(first, high, int(high * self.low), spare=0)
        # The user's words outlive their turns, so they count against the room for ever.
        spoken = [m.tokens + _LABEL if m.role == "user" else 0 for m in loop.messages]
        most = room // 2
        carried = [total if total < most else most for total in accumulate(spoken, initial=0)]
        if cuts := Walk(loop, marks, carried=carried).cuts():
            key = (loop.fingerprint(cuts[-1].made_at), room, plan.tokenizer.name, self)
            folded = _folds.fetch(key, lambda: self._fold(plan, loop, cuts[-1], room))
            plan = _apply(replace(plan, cuts=tuple(cut.start for cut in cuts)), loop, folded)
        return _fit_observation(replace(plan, irreducible=True), loop, scene)

    def _record_room(self, room: int) -> int:
        return max(int(room * self.record), min(_SMALLEST_USEFUL_RECORD, room // 4))

    def _fold(self, plan: Plan, loop: Conversation, cut: Cut, room: int) -> _Folded:
        tokenizer, roles = plan.tokenizer, loop.roles
        task, pinned = roles.find("u"), task_of(loop, cut.start)
        fresh = range(cut.start, cut.made_at)
        instructions = [n for n in range(task, pinned) if roles[n] == "u"]
        affordable = _affordable(loop, instructions, room // 2)
        taken = loop.size(cut.start, cut.made_at) + loop[pinned].tokens * (pinned < cut.start)
        taken += sum(loop[n].tokens + _LABEL for n in affordable) + _FRAMING * (1 + (task < pinned))

        # The record makes way for fresh output, unless that has to be shortened in any case.
        for_record = self._record_room(room)
        for_record = min(for_record, room - taken) if taken <= room + _FRAMING else for_record // 2
        for_cleared = min(int(room * self.cleared), room - taken - for_record)
        old = range(task + 1 if len(affordable) == len(instructions) else cut.start, cut.start)
        start, notes = clear_output(loop, old, fresh, for_cleared, tokenizer)

        opener = task_of(loop, start)
        folded = [n for n in range(task + 1, start) if n != opener]
        cleared = {note.message for note in notes}
        verbatim = [n for n in affordable if task < n < opener]
        doubtful = _affordable(loop, _possible_instructions(plan, loop, folded), for_record // 3)
        record = write_record(
            loop,
            folded=folded,
            verbatim=verbatim + doubtful,
            hidden=sorted({*folded, *cleared}),
            visible={task, opener, *verbatim, *range(start, cut.made_at)} - cleared,
            room=for_record - sum(loop[n].tokens + _LABEL for n in doubtful),
            tokenizer=tokenizer,
        )
        inserts: list[tuple[Place, str, str, str]] = []
        if task < opener:
            text = quoted("task", _TASK, loop[task].labelled)
            inserts.append(("opening", "task", text, "the task stays verbatim"))
        if record:
            reason = f"what was run, what failed and the names seen, in {for_record} tokens"
            place: Place = "opening" if task < opener else "task"
            inserts.append((place, "record", quoted("record", _RECORD, record), reason))
        counted = [
            _Insert(at, kind, text, tokenizer.count(text), why) for at, kind, text, why in inserts
        ]
        return _Folded(start, notes, counted, len(instructions) - len(affordable))


def _affordable(loop: Conversation, messages: list[int], room: int) -> list[int]:
    """The first of these messages, and as many of the newest as fit."""
    chosen = messages[:1]
    room -= sum(loop[index].tokens + _LABEL for index in chosen)
    for index in reversed(messages[1:]):
        if (room := room - loop[index].tokens - _LABEL) < 0:
            break
        chosen.append(index)
    return chosen


def _possible_instructions(plan: Plan, loop: Conversation, among: list[int]) -> list[int]:
    """Short user messages that were taken for observations, but might be a person's."""
    return [
        index
        for index in among
        if loop.roles[index] != plan.conversation.roles[index]
        and loop[index].tokens <= BULKY
        and not is_labelled(loop[index])
    ]


def _apply(plan: Plan, loop: Conversation, folded: _Folded) -> Plan:
    plan = cut_at(plan, folded.start, "folded into the record at a cut", loop)
    for index, text, tokens, reason in folded.notes:
        plan = plan.rewrite(index, as_parts(loop[index], text), reason, tokens=tokens)
    for place, section, text, tokens, reason in folded.inserts:
        covers = (loop.lead, folded.start) if section == "record" else (0, 0)
        plan = plan.insert(place, section, text, reason, tokens=tokens, covers=covers)
    if (task := loop.roles.find("u")) not in plan.kept and loop[task].media:
        plan = plan.warn("the task is quoted, so its attachments are sent only as labels")
    if folded.lost_instructions:
        plan = plan.warn(f"{folded.lost_instructions} old user messages no longer fit verbatim")
    return plan


def _fit_observation(plan: Plan, loop: Conversation, scene: Scene) -> Plan:
    """The final check shortens only real tool results, so an observation is seen to here."""
    newest, limit = plan.conversation.question, scene.limits.hard
    if limit is None or plan.tokens <= limit or loop.roles[newest : newest + 1] != "t":
        return plan
    room = loop[newest].tokens - loop[newest].overhead - (plan.tokens - limit)
    plan = shorten_message(plan, newest, max(room, 0), f"to fit {scene.limits.hard_name}")
    return plan.warn("the newest user message was taken for tool output, and shortened")
