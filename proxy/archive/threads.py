"""Two figures of a record, from which its share in the provider's cache can be estimated."""

from zlib import crc32

from proxy.core.conversation import Conversation
from proxy.core.plan import Plan


def thread_of(conversation: Conversation) -> int:
    """A number that the turns of one conversation share. It is too short to reveal any text."""
    opening = conversation.messages[: conversation.lead + 1]
    # By text, as clients move their cache markers from turn to turn.
    return crc32("".join([message.text for message in opening]).encode(errors="replace")) >> 1


def moving_tokens(plan: Plan) -> int:
    """What was added beside the question, and so will not be there on the next turn."""
    return sum([decision.tokens for decision in plan.decisions if decision.place == "question"])
