"""What the person has just said, as a query."""

from proxy.core.conversation import Conversation
from proxy.retrieval.query import Query, read_query
from proxy.text.sections import DOCUMENT_TOKENS, document_in

_MOST_SPOKEN = 3


def query_for(conversation: Conversation) -> Query:
    """It may borrow from the exchange before it."""
    voices, spoken = conversation.voices, conversation.unanswered or [conversation.question]
    # A client may add an instruction of its own, in the same message or in the next.
    text = "\n".join(_asked_in(conversation, at) for at in spoken[-_MOST_SPOKEN:])
    asked = voices.rfind("u", 0, spoken[0])
    earlier = sorted({asked, spoken[0] - 1}) if asked >= 0 else []
    return read_query(text, "\n".join(conversation[at].labelled[:1000] for at in earlier))


def _asked_in(conversation: Conversation, at: int) -> str:
    """The person's words in a message, without a document, or a reminder of the system prompt."""
    message = conversation[at]
    text = message.own_words or message.text
    if message.tokens >= DOCUMENT_TOKENS and not message.blocks:
        text = document_in(message)[1].instruction(text) or text
    if conversation.lead and "\n\n" in text:
        system = conversation[0].text
        return "\n\n".join(each for each in text.split("\n\n") if each not in system) or text
    return text
