"""The messages that a cut passes over: they stay whole, in their places."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proxy.core.conversation import Conversation

_HEAD_SHARE = 0.4
_PIN = re.compile("pa")
_LEAD_IN = 80


class Pinned(NamedTuple):
    reasons: dict[int, str]
    """Why each message stays."""
    losses: tuple[str, ...]
    """What should have stayed, but did not fit."""


def pinned_before(conversation: Conversation, start: int, room: int) -> Pinned:
    """What stays of the messages before `start`. All but the task and links must fit in `room`."""
    task = conversation.task_of(start)
    reasons = {task: "it set the task that follows"} if 0 <= task < start else {}
    named = [giver for giver, user in conversation.links if giver < start <= user]
    for at in _with_their_steps(conversation, named, start):
        reasons.setdefault(at, "a message that stays refers to it")

    losses = []
    room -= _size(conversation, reasons)
    for group, reason, loss in _wanted(conversation, start, room):
        new = [at for at in group if at not in reasons]
        if (size := _size(conversation, new)) <= room:
            room -= size
            reasons |= dict.fromkeys(new, reason)
        elif new and loss and loss not in losses:
            losses.append(loss)
    return Pinned(reasons, tuple(losses))


def _wanted(
    conversation: Conversation, start: int, room: int
) -> Iterator[tuple[Iterable[int], str, str]]:
    """Groups that stay whole or not at all, the most needed first, with a reason and a warning."""
    voices, lead, head = conversation.voices, conversation.lead, conversation.head
    task = conversation.task_of(start)
    if task >= 0:
        opens = max(len(voices[:task].rstrip("un")), lead)
        answered = voices.find("a", task, start)
        yield range(opens, task), "it opens the turn, with the task", ""
        yield range(task + 1, max(answered, 0)), "it came with the task", ""

    for pin in _newest_pins(conversation, start):
        loss = "files that the client pinned did not fit, and were left out"
        yield (pin, pin + 1), "the client pinned these files", loss

    if conversation.has_tools:
        messages = conversation.outlines
        posts = [at for at in range(lead, start) if messages[at].from_agent]
        for post in posts[:1] + posts[-1:]:
            loss = "a message from another agent did not fit, and was left out"
            yield _with_their_steps(conversation, [post], start), "another agent sent it", loss
        for loader in reversed([at for at in range(lead, start) if messages[at].loads_tools]):
            loss = "a step that loaded tools did not fit, so they are no longer loaded"
            yield _with_their_steps(conversation, [loader], start), "it loaded tools", loss

    if lead < head <= start and conversation.size(lead, head) <= room * _HEAD_SHARE:
        yield range(lead, head), "the client opens every request with it", ""


def _newest_pins(conversation: Conversation, start: int) -> list[int]:
    """Files that are pinned again under the same lead-in replace the earlier copy."""
    pins = [pin.start() for pin in _PIN.finditer(conversation.voices, 0, start)]
    newest = {conversation[at].text[:_LEAD_IN]: at for at in pins}
    return sorted(newest.values(), reverse=True)


def _with_their_steps(conversation: Conversation, among: list[int], start: int) -> set[int]:
    """These messages, and all before `start` that a provider needs in order to accept them."""
    voices, kept, waiting = conversation.voices, set[int](), list(among)
    while waiting:
        if (at := waiting.pop()) in kept or not 0 <= at < start:
            continue
        step = conversation.step_of(at) if voices[at] != "u" else range(at, at + 1)
        kept.update(range(step.start, min(step.stop, start)))
        waiting += [end for link in conversation.links if {*link} & {*step} for end in link]
        waiting.append(conversation.task_of(at))
        # In a turn that is over, the model's last word keeps the roles alternating.
        following = voices.find("u", at + 1, start + 1)
        if following > 0 and (last := voices.rfind("a", at, following)) > 0:
            waiting.append(last)
    return kept


def _size(conversation: Conversation, among: Iterable[int]) -> int:
    return sum(conversation.outlines[at].tokens for at in among)
