"""Rules that name a better mode in a response header. They never change what is done."""

from collections.abc import Sequence

from proxy.core.conversation import Conversation
from proxy.core.options import Options, Tokens

_SEARCHED = 4000


class Suggestion(Options):
    """It applies when all the conditions that it gives hold."""

    mode: str
    over: Tokens | None = None
    """The request is larger than this."""
    tool_loop: bool | None = None
    """It has tool results in it, or with false has none."""
    mentions: tuple[str, ...] = ()
    """The newest user message holds one of these phrases, in any case."""

    def applies(self, conversation: Conversation) -> bool:
        question = conversation.question_text[:_SEARCHED].casefold() if self.mentions else ""
        return (
            conversation.tokens > (self.over or 0)
            and self.tool_loop in (None, "t" in conversation.roles)
            and (
                not self.mentions or any(phrase.casefold() in question for phrase in self.mentions)
            )
        )


def suggest(rules: Sequence[Suggestion], conversation: Conversation) -> str | None:
    """The mode of the first rule that applies."""
    return next((rule.mode for rule in rules if rule.applies(conversation)), None)
