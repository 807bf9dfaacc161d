"""The compact record that stands in for an agent's earlier steps."""

import math
from collections.abc import Iterable, Iterator, Sequence

from proxy.core.conversation import Conversation
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.engine.loops.facts import action_of, brief, facts_of

_NAMES_SHARE = 0.7
# A name that the agent wrote itself is far likelier to be used again than one that scrolled by.
_OWN_WORDS = 4.0
_HALF_LIFE = 40

_sizes: Memo[tuple[str, str], int] = Memo(30_000)


def write_record(
    loop: Conversation,
    *,
    folded: Sequence[int],
    verbatim: Sequence[int],
    hidden: Sequence[int],
    visible: Iterable[int],
    room: int,
    tokenizer: Tokenizer,
) -> str:
    """List the `folded` steps, and the names that only `hidden` messages hold, within `room`.

    The messages in `verbatim` are quoted whole, in their places, on top of that room.
    """

    def take(texts: Iterable[str], allowance: int) -> tuple[list[str], int]:
        """The first of the texts that fit, and their size."""
        taken, total = [], 0
        for text in texts:
            key = (text, tokenizer.name)
            size = _sizes.get(key) or _sizes.put(key, tokenizer.count(f" {text}"))
            if total + size > allowance:
                break
            taken.append(text)
            total += size
        return taken, total

    ranked = _ranked_names(loop, hidden, visible)
    names, for_names = take(ranked, int(room * _NAMES_SHARE))
    told = [index for index in reversed(folded) if _is_told(loop, index)]
    told_lines, for_lines = take((_line(loop, index) for index in told), room - for_names)
    names += take(ranked[len(names) :], room - for_names - for_lines)[0]

    lines = dict(zip(told, told_lines, strict=False))
    lines |= {index: f"user: {loop[index].labelled}\n" for index in verbatim}
    untold = len(told) - len(told_lines)
    text = f"({untold} earlier steps are not listed.)\n" if untold else ""
    text += "".join(lines[index] for index in sorted(lines))
    return text + f"Names seen: {' '.join(sorted(names))}" if names else text.rstrip("\n")


def _is_told(loop: Conversation, index: int) -> bool:
    """A step is told by its results, and an answer to the user by itself."""
    return loop.roles[index] == "t" or loop.roles[index : index + 2] == "au"


def _line(loop: Conversation, index: int) -> str:
    if loop.roles[index] == "a":
        # What the user replied to is at the end.
        text = loop[index].text
        return f"assistant: {'…' * (len(text) > 140)}{brief(text[-140:])}\n"
    call, failure = action_of(loop, index), facts_of(loop[index]).failure
    action = brief(f"{call.name} {call.arguments}")
    return f"ran {action} -> failed: {failure}\n" if failure else f"ran {action}\n"


def _ranked_names(loop: Conversation, hidden: Sequence[int], visible: Iterable[int]) -> list[str]:
    scores: dict[str, float] = {}
    for index, weight in _weights(loop, hidden):
        for name in facts_of(loop[index]).names:
            scores[name] = scores.get(name, 0.0) + weight
    for index in visible:
        for name in facts_of(loop[index]).names:
            scores.pop(name, None)
    # A long name costs more room, so it has to be likelier.
    ranked = sorted([(-score / (8 + len(name)), name) for name, score in scores.items()])
    return [name for _, name in ranked]


def _weights(loop: Conversation, hidden: Sequence[int]) -> Iterator[tuple[int, float]]:
    for index in hidden:
        crowd = len(facts_of(loop[index]).names)
        weight = (1.0 if loop.roles[index] == "t" else _OWN_WORDS) / math.sqrt(crowd + 1)
        yield index, weight / (1 + (hidden[-1] - index) / _HALF_LIFE)
