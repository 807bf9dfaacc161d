"""Telling a request whose answer will replace the client's history."""

import re

from proxy.core.conversation import Conversation

# It asks for a summary of this conversation, or of something vaguer in order to go on from it.
_SUMMARY = re.compile(
    r"summar|compact|condens|distil|hand-?o(?:ff|ver)|checkpoint|snapshot|recap|总结|摘要|压缩|概括"
)
_THIS_CONVERSATION = re.compile(
    r"\b(?:this|our|the|a|of|entire|whole) (?:\w+ )?(?:conversation|chat|session|dialog(?:ue)?)\b"
    r"|\b(?:story|work|discussion|everything) so far|对话|会话|聊天"
)
_VAGUER = re.compile(r"\b(?:context|progress|messages|the history\W+(?:so far|$))|上下文|进展")
_TO_GO_ON = re.compile(r"continu|resum|carry on|pick up|so far|replac|another|后续|继续|接着|替换")
_TITLE = re.compile(r"\btitle|标题")
_NEAR = 200
# A system prompt says what the model is for at its start. Further on, it lists other duties.
_IN_A_MESSAGE, _IN_A_SYSTEM_PROMPT = 1500, 250


def is_compaction(conversation: Conversation) -> bool:
    """By the provider's own fields, or by the words of the newest instruction."""
    if conversation.is_compaction:
        return True
    voices, messages = conversation.voices, conversation.messages
    purpose = messages[0].text[:_IN_A_SYSTEM_PROMPT] if conversation.lead else ""
    if not conversation.offers_tools and _asks(purpose):
        return True
    if "a" not in voices:
        return False
    newest = [at for at in range(voices.rfind("a") + 1, len(voices)) if voices[at] not in "thi"]
    return any(_asks(messages[at].text[:_IN_A_MESSAGE]) for at in newest)


def _asks(text: str) -> bool:
    text = text.lower()
    for summary in _SUMMARY.finditer(text):
        around = text[max(summary.start() - _NEAR, 0) : summary.end() + _NEAR]
        if _THIS_CONVERSATION.search(around) and not _TITLE.search(around):
            return True
        if _VAGUER.search(around) and _TO_GO_ON.search(around):
            return True
    return False
