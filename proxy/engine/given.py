"""The long texts that the person has just given, and is probably still working on."""

from proxy.core.conversation import Conversation
from proxy.text.sections import DOCUMENT_TOKENS

_MOST_TURNS = 6
_MOST_TALK = 4000
"""In tokens. Past this much other talk, or that many turns, the conversation has moved on."""


def just_given(conversation: Conversation) -> list[int]:
    """The newest such text, and those that directly led up to it, newest first."""
    voices, question = conversation.voices, conversation.question
    given: list[int] = []
    turns = talk = 0
    for at in reversed(range(conversation.head, min(question + 1, len(conversation)))):
        tokens = conversation.outlines[at].tokens
        if voices[at] in "up" and tokens >= 2 * DOCUMENT_TOKENS:
            given.append(at)
        elif voices[at] in "up" and given:
            break
        else:
            turns, talk = turns + (voices[at] == "u"), talk + tokens
        # The reply to a text may be as long as the text, so the last exchange always counts.
        if turns > _MOST_TURNS or (talk > _MOST_TALK and voices[at] == "u" and at < question):
            break
    return given
