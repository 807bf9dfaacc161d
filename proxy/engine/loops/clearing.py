"""Replacing old tool output with short notes."""

from collections.abc import Iterator
from typing import NamedTuple

from proxy.core.conversation import Conversation
from proxy.core.model import Tokenizer
from proxy.engine.cuts import may_open
from proxy.engine.loops.facts import action_of, facts_of

# Below this, a note would save too little to be worth what it hides.
BULKY = 150
_NOTE = 24


class Note(NamedTuple):
    message: int
    text: str
    tokens: int
    reason: str


def clear_output(
    loop: Conversation, old: range, fresh: range, room: int, tokenizer: Tokenizer
) -> tuple[int, list[Note]]:
    """Fit the latest `old` steps into `room`. Gives the first that stays, and the notes.

    Stale output goes first, then bulky output from the oldest on, and only then whole steps.
    Among `fresh` steps, only output that is repeated word for word goes.
    """

    def note(index: int, why: str, reason: str) -> Note:
        failure = facts_of(loop[index]).failure
        text = f"[Output of {loop[index].text.count(chr(10)) + 1} lines not shown here: {why}. "
        text += f"The source is intact.{f' It reported: {failure}' if failure else ''}]"
        return Note(index, text, tokenizer.count(text), reason)

    def size(index: int) -> int:
        return loop[index].overhead + notes[index].tokens if index in notes else loop[index].tokens

    def is_bulky(index: int) -> bool:
        return loop.roles[index] == "t" and loop[index].tokens - loop[index].overhead > BULKY

    # Even with all their output cleared, steps before this one cannot fit.
    start, least = old.stop, 0
    for index in reversed(old):
        least += loop[index].overhead + _NOTE if is_bulky(index) else loop[index].tokens
        if least > room:
            break
        start = index

    results = [index for index in range(start, fresh.stop) if is_bulky(index)]
    notes = {index: note(index, *why) for index, why in _stale(loop, results, fresh.start)}
    total = sum(map(size, range(start, old.stop)))
    for index in results:
        if total > room and index < old.stop and index not in notes:
            notes[index] = note(index, "it is old", "bulky output of an old step")
            total -= loop[index].tokens - size(index)
    while start < old.stop and (total > room or not may_open(loop.roles, start)):
        total -= size(start)
        start += 1
    return start, [notes[index] for index in sorted(notes) if index >= start]


def _stale(
    loop: Conversation, results: list[int], fresh: int
) -> Iterator[tuple[int, tuple[str, str]]]:
    """Results that a later one makes needless, with the words for the note and for the plan."""
    outputs, actions = set(), set()
    for index in reversed(results):
        call = action_of(loop, index)
        if loop[index].parts in outputs:
            yield index, ("the same output follows below", "repeated by a later result")
        elif index < fresh and (call.name, call.arguments) in actions:
            yield index, ("the same call was made again later", "superseded by a later result")
        outputs.add(loop[index].parts)
        actions.add((call.name, call.arguments))
