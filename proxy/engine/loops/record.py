"""The compact record that stands in for an agent's earlier steps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from proxy.core.conversation import Conversation
from proxy.core.model import Tokenizer
from proxy.engine.loops.facts import action_of, facts_of
from proxy.engine.loops.plans import is_planning
from proxy.engine.loops.purse import Purse
from proxy.engine.loops.state import file_in_hand, working_state
from proxy.text.brief import brief

_NAMES_SHARE = 0.7
# A name that the agent wrote itself is far likelier to be used again than one that scrolled by.
_OWN_WORDS = 4.0
_HALF_LIFE = 40
_TITLES = 20


class StepRecord(NamedTuple):
    text: str
    losses: tuple[str, ...]


def write_record(
    loop: Conversation,
    *,
    folded: Sequence[int],
    hidden: Sequence[int],
    shown: range,
    quoted: Iterable[int],
    for_state: int,
    for_lists: int,
    tokenizer: Tokenizer,
) -> StepRecord:
    """The working state, then a list of the `folded` steps and of the names that are `hidden`.

    `shown` are the first steps that stay, and `quoted` the earlier messages that do.
    The state may take half of the lists' room, and the lists a little of what the state leaves.
    """
    purse = Purse(for_state + for_lists // 2 - _TITLES, tokenizer)
    state = working_state(loop, hidden, purse)
    view = file_in_hand(loop, hidden, shown, purse)
    purse.left = min(purse.left + for_lists // 2, for_lists * 3 // 2)

    ranked = _ranked_names(loop, hidden, {*shown, *quoted}.difference(hidden))
    names = purse.first_of(ranked, int(purse.left * _NAMES_SHARE))
    steps = _steps(loop, folded, purse)
    names += purse.first_of(ranked[len(names) :], purse.left)
    seen = f"Names seen: {' '.join(sorted(names))}" if names else ""
    return StepRecord("\n\n".join(filter(None, [*state, steps, seen, view])), tuple(purse.losses))


def _steps(loop: Conversation, folded: Sequence[int], purse: Purse) -> str:
    """A line for each of the newest steps."""
    results = [at for at in reversed(folded) if loop.voices[at] == "t"]
    told = [at for at in results if not is_planning(action_of(loop, at))]
    lines = purse.first_of((_line(loop, at) for at in told), purse.left)
    if untold := len(told) - len(lines):
        lines.append(f"({untold} earlier steps are not listed.)\n")
    return "".join(reversed(lines)).rstrip("\n")


def _line(loop: Conversation, result: int) -> str:
    call, failure = action_of(loop, result), facts_of(loop, result).failure
    action = brief(f"{call.name} {call.arguments}")
    return f"ran {action} -> failed: {failure}\n" if failure else f"ran {action}\n"


def _ranked_names(loop: Conversation, hidden: Sequence[int], visible: Iterable[int]) -> list[str]:
    scores: dict[str, float] = {}
    for index, weight in _weights(loop, hidden):
        for name in facts_of(loop, index).names:
            scores[name] = scores.get(name, 0.0) + weight
    for index in visible:
        for name in facts_of(loop, index).names:
            scores.pop(name, None)
    # A long name costs more room, so it has to be likelier.
    ranked = sorted([(-score / (8 + len(name)), name) for name, score in scores.items()])
    return [name for _, name in ranked]


def _weights(loop: Conversation, hidden: Sequence[int]) -> Iterator[tuple[int, float]]:
    for index in hidden:
        if loop.voices[index] in "semni":  # a client's notes name its own workings
            continue
        crowd = len(facts_of(loop, index).names)
        weight = (1.0 if loop.voices[index] == "t" else _OWN_WORDS) / math.sqrt(crowd + 1)
        yield index, weight / (1 + (hidden[-1] - index) / _HALF_LIFE)
