"""Agents without native tool calls write actions as text, and get results as user messages."""

import re

from msgspec.structs import replace

from proxy.core.conversation import Conversation, Message
from proxy.engine.room import uses_tools

_OBSERVATION = re.compile(
    r"\W{0,3}(?:observation|(?:tool|execution|function|command)[ _](?:result|response|output)"
    r"|output>|returncode>|exit code|观察|(?:执行|工具)结果)",
    re.IGNORECASE,
)
_ACTION_LINE = re.compile(r"Action(?: Input)?:|.*</\w+>$")


def as_tool_loop(conversation: Conversation) -> Conversation:
    """The same messages, with each observation in the role of a tool result."""
    roles, messages = conversation.roles, list(conversation.messages)
    # Where there are native tools, a user message is always a person's.
    if "t" in roles or uses_tools(conversation):
        return conversation
    changed = False
    for reply in re.finditer("au", roles):
        at = reply.start() + 1
        if "u" in roles[:at] and (is_labelled(messages[at]) or _acts(messages[at - 1])):
            messages[at] = replace(messages[at], role="tool")
            changed = True
    return Conversation(messages, conversation.extra) if changed else conversation


def is_labelled(message: Message) -> bool:
    """It says that it is an observation, so it is surely not a person's instruction."""
    return bool(message.parts and _OBSERVATION.match(message.parts[0]))


def _acts(message: Message) -> bool:
    last_line = message.parts[-1][-2000:].rstrip().rpartition("\n")[2] if message.parts else ""
    return last_line.endswith(("```", "}")) or _ACTION_LINE.match(last_line) is not None
