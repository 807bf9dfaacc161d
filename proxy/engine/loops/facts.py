"""What is worth knowing of a step once its text is gone."""

import re
from typing import NamedTuple

from proxy.core.conversation import Conversation, Message, ToolCall
from proxy.core.memo import Memo
from proxy.text.identifiers import identifiers

_OPENS_FAILURE = re.compile(
    r"(?:E\s+)?(?:[\w.]*(?:Error|Exception)\b|(?i:error|fatal|failed)\b|错误|失败)"
)
_FAILURE = re.compile(
    r"command not found|No such file or directory|Permission denied"
    r"|[Ee]xit(?:ed with)? (?:code|status):? *[1-9]|\"error\": *[\"{]"
)
# Programs report failure first or last. In between, "error" is mostly a file's own content.
_EDGE = 600
_LONGEST_LINE = 140


class Facts(NamedTuple):
    names: tuple[str, ...]
    failure: str
    """The line that reports a failure, if there is one."""


_facts: Memo[bytes, Facts] = Memo(100_000, lambda facts: 4 + len(facts.names))


def facts_of(message: Message) -> Facts:
    return _facts.get(message.digest) or _facts.put(message.digest, _read(message))


def _read(message: Message) -> Facts:
    text = message.text
    names = tuple(identifiers(" ".join([text, *(call.arguments for call in message.calls)])))
    return Facts(names, "" if message.role == "assistant" else _failure_in(text))


def _failure_in(text: str) -> str:
    edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n…{text[-_EDGE:]}"
    lines = reversed(edges.splitlines())
    return brief(next((s for s in lines if _OPENS_FAILURE.match(s) or _FAILURE.search(s)), ""))


def action_of(loop: Conversation, result: int) -> ToolCall:
    """What produced a result: its call, or the end of the assistant's message before it."""
    if call := loop.call_of(result):
        return call
    text = loop[max(loop.roles.rfind("a", 0, result), 0)].text.rstrip("` \n")
    return ToolCall("", "", text[max(text.rfind("```"), text.rfind("\n\n"), 0) :].lstrip("` \n"))


def brief(text: str) -> str:
    """On one line, and cut off if it is long."""
    line = " ".join(text[: 2 * _LONGEST_LINE].split())
    return line if len(text) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "…"
