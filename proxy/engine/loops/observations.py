"""Agents without native tool calls write actions as text, and get results as user messages."""

import re

from msgspec.structs import replace

from proxy.core.conversation import Conversation, Message

_OBSERVATION = re.compile(
    r"\W{0,3}(?:observation|(?:tool|execution|function|command)[ _](?:result|response|output)"
    r"|output>|returncode>|exit code|观察|(?:执行|工具)结果)",
    re.IGNORECASE,
)
_ENDS_IN_ACTION = re.compile(r"(?:```|</\w+>|^Action(?: Input)?:.*|\})\s*\Z", re.MULTILINE)


def as_tool_loop(conversation: Conversation) -> Conversation:
    """The same messages, with each observation in the role of a tool result."""
    roles, messages = conversation.roles, list(conversation.messages)
    # Past the first native call, a user message is always a person's.
    native = roles.find("t") if "t" in roles else len(roles)
    for reply in re.finditer("au", roles[:native]):
        at = reply.start() + 1
        if "u" in roles[:at] and (is_labelled(messages[at]) or _acts(messages[at - 1])):
            messages[at] = replace(messages[at], role="tool")
    changed = any(new is not old for new, old in zip(messages, conversation.messages, strict=True))
    return Conversation(messages, conversation.extra) if changed else conversation


def is_labelled(message: Message) -> bool:
    """It says that it is an observation, so it is surely not a person's instruction."""
    return bool(message.parts and _OBSERVATION.match(message.parts[0]))


def _acts(message: Message) -> bool:
    return bool(message.parts and _ENDS_IN_ACTION.search(message.parts[-1][-500:]))
