"""Telling a request whose answer will replace the client's history."""

import re

from proxy.core.conversation import Conversation

# It asks for a summary, of this conversation, for someone who will go on from it.
_SUMMARY = re.compile(
    r"summar|compact|condens|hand-?o(?:ff|ver)|checkpoint|recap|总结|摘要|压缩|概括"
)
_OF_THIS = re.compile(
    r"(?:conversation|chat|session|dialog(?:ue)?|discussion|history|context|progress|messages)\b"
    r"|对话|会话|聊天|上下文|历史|进展"
)
_TO_GO_ON = re.compile(
    r"continu|resum|carry on|pick up|so far|up to (?:now|this)|replac|next (?:context|session)"
    r"|partial|后续|继续|接着|目前为止|至今|以上|替换"
)
_EDGE = 1500
_NEAR = 200


def is_compaction(conversation: Conversation) -> bool:
    """By the provider's own fields, or by the words of the newest instruction."""
    if conversation.is_compaction:
        return True
    voices = conversation.voices
    if "a" not in voices:
        # The client has written its history out as one message, under an instruction of its own.
        instructions = conversation.messages[: conversation.lead]
        return not conversation.has_tools and any(_asks(each.text) for each in instructions)
    newest = range(voices.rfind("a") + 1, len(voices))
    return any(_asks(conversation[at].text) for at in newest if voices[at] not in "thi")


def _asks(text: str) -> bool:
    text = text[:_EDGE].lower()
    for summary in _SUMMARY.finditer(text):
        around = text[max(summary.start() - _NEAR, 0) : summary.end() + _NEAR]
        if _OF_THIS.search(around) and _TO_GO_ON.search(around):
            return True
    return False
