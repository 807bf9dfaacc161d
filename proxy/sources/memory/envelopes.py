"""A person's words without what their client put around them."""

import re

from proxy.core.conversation import Conversation

_MOST_MESSAGES = 5
# A time or a channel in brackets, or a block of data under an optional label.
_ENVELOPE = re.compile(
    r"(?:\s*[\[【][^\n\]】]{0,120}\d[^\n\]】]{0,120}[\]】](?!\():?"
    r"|\s*(?:[^\n]{1,80}[:：]\s*)?```(?:json|ya?ml)\n(?s:.{0,4000}?)\n```(?=\s*\S))+"
)


def unwrapped(text: str) -> str:
    """The text after any time stamp or block of metadata that opens it."""
    envelope = _ENVELOPE.match(text)
    return text[envelope.end() if envelope else 0 :].strip()


def just_said(conversation: Conversation) -> list[str]:
    """The person's newest messages. Older ones were heard when they were new."""
    spoken = conversation.unanswered[-_MOST_MESSAGES:]
    return [words for at in spoken if (words := unwrapped(conversation[at].own_words))]
