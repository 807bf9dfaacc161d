"""What still applies after its message is cut: the person's words, rules and instructions."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from proxy.core.conversation import Conversation
from proxy.core.memo import Memo
from proxy.core.voices import PERSON
from proxy.engine.highlights import question_answered
from proxy.text.brief import brief

_SYSTEM = re.compile("[sm]")
_DIGITS = re.compile(r"\d+")
_LEAD_IN = 80
_FEWEST_REPEATS = 3
# In a loop without native tools, a long message in the user's role is an action's output.
_LONGEST_ASIDE = 150

_lines: Memo[tuple[bytes, bytes, str], str] = Memo(6_000_000, lambda line: 300 + len(line))


class Standing(NamedTuple):
    message: int
    text: str


def words_of_person(conversation: Conversation, among: range) -> list[Standing]:
    """What the person said, newest first. Something that was said twice is given once."""
    said: dict[str, int] = {}
    for spoken in PERSON.finditer(conversation.voices, among.start, among.stop):
        at = spoken.start()
        is_aside = spoken[0] == "w" and not conversation.has_tools
        if is_aside and conversation.outlines[at].tokens > _LONGEST_ASIDE:
            continue
        if line := _line_of(conversation, at):
            said[line] = at
    return sorted((Standing(at, text) for text, at in said.items()), reverse=True)


def _line_of(conversation: Conversation, at: int) -> str:
    """The person's words as they are quoted. A long chat needs all of them on every turn."""

    def write() -> str:
        text = conversation[at].labelled
        return f"{_question_for(conversation, at)}user: {text}" if text.strip() else ""

    voices, digests = conversation.voices, conversation.digests
    if voices[at] == "h":  # its question may stand further back
        return write()
    return _lines.fetch((digests[at - 1], digests[at], voices[at - 1 : at + 1]), write)


def _question_for(conversation: Conversation, answer: int) -> str:
    """An answer means little without its question."""
    if conversation.voices[answer] == "h" and (call := conversation.call_of(answer)):
        return f"you asked: {brief(call.arguments, 400)}\n"
    if span := question_answered(conversation, answer):
        return f"you asked: {conversation[answer - 1].text[slice(*span)]}\n"
    return ""


def project_rules(conversation: Conversation, start: int) -> list[Standing]:
    """The blocks with which an agent's client opened the conversation, each in its newest version.

    Blocks of a kind that first appears later are reminders, which end with their turn.
    """
    voices, head = conversation.voices, conversation.head
    if not (conversation.has_tools or "t" in voices[head:start] or voices[head : head + 1] == "n"):
        return []
    answered = conversation.first_answer
    newest: dict[str, Standing] = {}
    for at in range(head, start):
        for text in _clients_blocks(conversation, at):
            if at < answered or _kind(text) in newest:
                newest[_kind(text)] = Standing(at, text)
    return list(newest.values())


def _clients_blocks(conversation: Conversation, at: int) -> Iterator[str]:
    voice = conversation.voices[at]
    if voice in "nm":
        yield conversation[at].text
    elif voice == "u":
        blocks = conversation.outlines[at].blocks
        text = conversation[at].text if blocks else ""
        for block in blocks:
            if block.tag and (block.is_clients or block.is_apart):
                yield text[block.start : block.stop]


def system_messages(
    conversation: Conversation, start: int, kept: Collection[int]
) -> tuple[list[Standing], list[Standing]]:
    """The operator's instructions, and the newest of each kind of status note, newest first."""
    voices, lead = conversation.voices, conversation.lead
    found = [at.start() for at in _SYSTEM.finditer(voices, lead, start)]
    opening, task = conversation.first_answer, conversation.task_of(start)
    # An instruction that comes again and again with other figures is a status.
    wordings = Counter(_DIGITS.sub("0", text) for text in {conversation[at].text for at in found})
    instructions, notes = dict[str, int](), dict[str, int]()
    for at in found:
        text = conversation[at].text
        if voices[at] == "s" and wordings[_DIGITS.sub("0", text)] < _FEWEST_REPEATS:
            instructions[text] = at
        elif at > opening and (conversation.forms[at] == "s" or at > task):
            notes[_kind(text)] = at

    def newest_first(among: dict[str, int]) -> list[Standing]:
        left = sorted(set(among.values()).difference(kept), reverse=True)
        return [Standing(at, conversation[at].text) for at in left]

    return newest_first(instructions), newest_first(notes)


def _kind(text: str) -> str:
    """Two notes are of one kind if they open alike, but for their figures."""
    return _DIGITS.sub("0", text[: 2 * _LEAD_IN])[:_LEAD_IN]
