"""Replacing old tool output with short notes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proxy.core.conversation import Conversation
from proxy.core.model import Tokenizer
from proxy.engine.loops.facts import action_of, facts_of

# Below this, a note would save too little to be worth what it hides.
_BULKY = 150
_NOTE = 24


class Note(NamedTuple):
    message: int
    text: str
    tokens: int
    reason: str


def clear_output(
    loop: Conversation, openings: Sequence[int], cut: int, room: int, tokenizer: Tokenizer
) -> tuple[int, list[Note]]:
    """Fit the last steps before a cut into `room`. Gives the first that stays, and the notes.

    Stale output goes first, then bulky output from the oldest on, and only then whole steps.
    """

    def note(index: int, why: str, reason: str) -> Note:
        failure = facts_of(loop, index).failure
        text = f"[Output of {loop[index].text.count(chr(10)) + 1} lines not shown here: {why}. "
        text += f"The source is intact.{f' It reported: {failure}' if failure else ''}]"
        return Note(index, text, tokenizer.count(text), reason)

    def size(index: int) -> int:
        return loop[index].overhead + notes[index].tokens if index in notes else loop[index].tokens

    def is_bulky(index: int) -> bool:
        return loop.voices[index] == "t" and loop[index].tokens - loop[index].overhead > _BULKY

    # Even with all their output cleared, steps before this one cannot fit.
    start, least = cut, 0
    for index in reversed(range(min(openings, default=cut), cut)):
        least += loop[index].overhead + _NOTE if is_bulky(index) else loop[index].tokens
        if least > room:
            break
        start = index

    results = [index for index in range(start, cut) if is_bulky(index)]
    notes = {index: note(index, *why) for index, why in _stale(loop, results)}
    total = sum(map(size, range(start, cut)))
    for index in results:
        if total > room and index not in notes:
            notes[index] = note(index, "it is old", "bulky output of an old step")
            total -= loop[index].tokens - size(index)
    while start < cut and (total > room or start not in openings):
        total -= size(start)
        start += 1
    return start, [notes[index] for index in sorted(notes) if index >= start]


def _stale(loop: Conversation, results: list[int]) -> Iterator[tuple[int, tuple[str, str]]]:
    """Results that a later one makes needless, with the words for the note and for the plan."""
    outputs, actions = set(), set()
    for index in reversed(results):
        call = action_of(loop, index)
        if loop[index].parts in outputs:
            yield index, ("the same output came again later", "repeated by a later result")
        elif (call.name, call.arguments) in actions:
            yield index, ("the same call was made again later", "superseded by a later result")
        outputs.add(loop[index].parts)
        actions.add((call.name, call.arguments))
