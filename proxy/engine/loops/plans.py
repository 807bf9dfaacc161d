"""The agent's newest plan, whether it keeps one through a tool or writes one out."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from proxy.core.conversation import Conversation, ToolCall
from proxy.core.memo import Memo
from proxy.engine.loops.facts import arguments_of

_PLANNING = re.compile(r"(?i)to_?do|plan(?![a-z])|checklist")
_ONE_TASK = re.compile(r"(?i)(?:create|add|update|complete)_?task|task_?(?:create|add|update)")
_STATUS = re.compile(r"status\W{1,6}(?:pending|in.progress|completed|done|not.started|todo)\b")
_STATUS_KEYS, _ID_KEY = ("status", "state", "done", "completed"), re.compile(r"(?i)(?:task)?_?id")
_NEW_ID = re.compile(r"(?i)(?:#|\bid\W{1,4})([\w-]+)")
WRITTEN_PLAN = re.compile(
    r"(?im)(?:^[ \t]*(?:[-*]|\d+[.)]) \[.{1,12}\] .+\n?){2,}"
    r"|^.{0,200}(?:\bplan\b|\bto-?do\b|计划|步骤).{0,200}\n\s?"
    r"(?:[ \t]*(?:\d+[.)、]|[-*]) ?.+\n?){2,}"
)
_written: Memo[bytes, str] = Memo(2_000_000, lambda plan: 150 + len(plan))


class _Entry(NamedTuple):
    id: str
    text: str
    status: str


def newest_plan(loop: Conversation, among: Sequence[int]) -> str:
    """The plan as it stood after these messages, or nothing."""
    entries: dict[str, _Entry] = {}
    answers = [at for at in among if loop.voices[at] == "a"]
    for at in answers:
        for number, call in enumerate(loop.outlines[at].calls):
            if _ONE_TASK.search(call.name):
                result = loop.messages[at + 1 + number : at + 2 + number]
                _merge(entries, _entry(arguments_of(call), result[0].text if result else ""))
            elif listed := list(_listed(call)):
                # A list that leaves out some entries' words only updates those that it names.
                entries = {} if all(entry.text for entry in listed) else entries
                for entry in listed:
                    _merge(entries, entry)
    if entries:
        return "\n".join(map(_line, entries.values()))
    return next(filter(None, (_written_in(loop, at) for at in reversed(answers))), "")


def _written_in(loop: Conversation, at: int) -> str:
    def search() -> str:
        plan = WRITTEN_PLAN.search(loop[at].own_words)
        return plan[0].strip() if plan else ""

    return _written.fetch(loop.digests[at], search)


def is_planning(call: ToolCall) -> bool:
    return bool(_ONE_TASK.search(call.name)) or any(_listed(call))


def _listed(call: ToolCall) -> Iterator[_Entry]:
    """The entries of a call that sets a whole plan."""
    is_named, statuses = _PLANNING.search(call.name), len(_STATUS.findall(call.arguments))
    if not is_named and statuses < 2:
        return
    arguments = arguments_of(call)
    lists = [value for value in arguments.values() if isinstance(value, list) and value]
    if lists and (is_named or all(isinstance(item, dict) for item in lists[0])):
        for item in lists[0]:
            yield _entry(item if isinstance(item, dict) else {"text": str(item)})
    elif is_named and (text := _entry(arguments).text).count("\n"):
        yield _Entry("", text, "")
    elif statuses and not arguments and _PLANNING.search(call.arguments):
        yield _Entry("", call.arguments.strip(), "")  # a script that sets it


def _entry(fields: dict[str, Any], result: str = "") -> _Entry:
    """A new task learns its id from the call's result."""
    ids = [str(value) for key, value in fields.items() if _ID_KEY.fullmatch(key)]
    status = next((str(fields[key]) for key in _STATUS_KEYS if key in fields), "")
    texts = [
        value
        for key, value in fields.items()
        if isinstance(value, str) and key not in _STATUS_KEYS and not _ID_KEY.fullmatch(key)
    ]
    name = next(iter(ids or _NEW_ID.findall(result[:200])), "")
    distinct = {text.rstrip(".。"): text for text in texts}
    return _Entry(name, " | ".join(distinct.values()), status)


def _merge(entries: dict[str, _Entry], new: _Entry) -> None:
    key = new.id or new.text
    old = entries.get(key, new)
    if new.text or key in entries:
        entries[key] = _Entry(new.id, new.text or old.text, new.status or old.status)


def _line(entry: _Entry) -> str:
    marks = [f"#{entry.id}" if entry.id else "", f"[{entry.status}]" if entry.status else ""]
    return " ".join(filter(None, ["-", *marks, entry.text])) if any(marks) else entry.text
