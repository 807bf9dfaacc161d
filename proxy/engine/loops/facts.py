"""What is worth knowing of a step once its text is gone."""

import re
from typing import Any, NamedTuple

import msgspec

from proxy.core.conversation import Conversation, Message, ToolCall
from proxy.core.memo import Memo
from proxy.core.threads import checkpoint
from proxy.text.brief import brief
from proxy.text.identifiers import identifiers

_OPENS_FAILURE = re.compile(
    r"(?:E\s+)?(?:[\w.]*(?:Error|Exception)\b|(?i:error|fatal|failed)\b|错误|失败)"
)
_FAILURE = re.compile(
    r"command not found|No such file or directory|Permission denied"
    r"|[Ee]xit(?:ed with)? (?:code|status):? *[1-9]|\"error\": *[\"{]"
)
TEST_VERDICT = re.compile(
    r"(?i)\b\d+ (?:tests? |examples?, \d+ )?(?:pass(?:ed|ing)|fail(?:ed|ing|ures?))\b"
    r"|\bran \d+ tests?\b|\btests? (?:run|result)s?:|# pass \d|(?:^|\n)(?:ok|fail)\s+\S+\s+[\d.]+s"
)
_IN_A_VERDICT = ("passed", "passing", "fail", "ran ", " run", " result", "# pass", "\nok")
"""Each verdict has one of these, which are far quicker to look for than the pattern."""
# Programs report failure first or last. In between, "error" is mostly a file's own content.
_EDGE = 600


class Facts(NamedTuple):
    names: tuple[str, ...]
    failure: str = ""
    """The line that reports a failure, if there is one."""
    reports_tests: bool = False


_facts: Memo[bytes, Facts] = Memo(100_000, lambda facts: 4 + len(facts.names))


def facts_of(loop: Conversation, at: int) -> Facts:
    digest = loop.digests[at]
    return _facts.get(digest) or _facts.put(digest, _read(loop[at]))


def _read(message: Message) -> Facts:
    checkpoint()
    if message.role == "assistant":
        said = [message.own_words, *(call.arguments for call in message.calls)]
        return Facts(tuple(identifiers(" ".join(said))))
    text = message.text
    ending = text[-2 * _EDGE :].lower()
    may_report = ending.startswith("ok") or any(map(ending.__contains__, _IN_A_VERDICT))
    reports_tests = may_report and TEST_VERDICT.search(ending) is not None
    names = [name for name in identifiers(text) if not name.startswith("0x")]  # not addresses
    return Facts(tuple(names), _failure_in(text), reports_tests)


def _failure_in(text: str) -> str:
    edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]}\n…{text[-_EDGE:]}"
    lines = reversed(edges.splitlines())
    return brief(next((s for s in lines if _OPENS_FAILURE.match(s) or _FAILURE.search(s)), ""))


def action_of(loop: Conversation, result: int) -> ToolCall:
    """What produced a result: its call, the end of the answer before, or its own start."""
    if call := loop.call_of(result):
        return call
    answer = loop[max(loop.roles.rfind("a", 0, result), 0)]
    if answer.form != "c" and loop[result].form != "o":  # the person ran it, and says what
        return ToolCall("", "", loop[result].text[:_EDGE])
    text = answer.own_words.rstrip("` \n")
    return ToolCall("", "", text[max(text.rfind("```"), text.rfind("\n\n"), 0) :].lstrip("` \n"))


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """A call's named arguments. A free-form call has none."""
    try:
        return msgspec.json.decode(call.arguments, type=dict[str, Any])
    except msgspec.DecodeError, RecursionError, UnicodeError:
        return {}
