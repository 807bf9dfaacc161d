"""The files that an agent changed, and where it last looked at one."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from proxy.core.conversation import Conversation, ToolCall
from proxy.core.memo import Memo
from proxy.engine.loops.facts import action_of, arguments_of, facts_of

_WRITES = re.compile(
    r"(?i)edit|write|patch|replace|create|insert|append|delete|remove|move|rename|save|diff"
)
_READS = re.compile(r"(?i)read|view|open|show|\b(?:cat|head|tail|nl|type)\s|\bsed -n")
_PATH_KEY = re.compile(r"(?i)\w*(?:path|file|filename|file_name|destination)")
_PATH = r"((?:[\w.~@+-]{0,80}/){0,20}[\w@+-][\w.@+-]{0,80}\.[A-Za-z]\w{0,9})"
# How patches, shells and edit blocks name the file that they write.
_WRITTEN = re.compile(
    rf"\*\*\* (?:Add|Update|Delete) File: {_PATH}|^\+\+\+ (?:b/)?{_PATH}"
    rf"|^{_PATH}\n(?:`{{3,}}\w*\n)?<{{5,}}|<(?:write|replace|apply|insert)\w*>\s*<path>{_PATH}",
    re.M,
)
_WRITTEN_BY_SHELL = re.compile(
    rf"(?:\s>>?|\btee(?: -a)?|\btouch|\brm(?: -\w+)?|\b(?:mv|cp) \S+)\s+[\"']?{_PATH}"
    rf"|\b(?:sed|perl) -\w*i[^\n]{{0,400}}?[\"']\s+{_PATH}"
)
_COMMAND_KEYS = ("command", "cmd", "script")
_FEWEST_LINES = 3

_changed: Memo[bytes, tuple[str, ...]] = Memo(100_000, lambda paths: 2 + len(paths))


def changed_files(loop: Conversation, among: Sequence[int]) -> dict[str, int]:
    """Each file that these messages wrote, with the last that did, in that order."""
    changed: dict[str, int] = {}
    for at in among:
        if loop.voices[at] == "a":
            for path in _changed.fetch(loop.digests[at], partial(_changed_by, loop, at)):
                changed.pop(path, None)
                changed[path] = at
    return changed


def newest_view(loop: Conversation, among: Sequence[int], path: str) -> int | None:
    """The last of these results that showed the file."""
    name = path.rpartition("/")[2]
    for at in reversed(among):
        if loop.voices[at] != "t" or name not in (call := action_of(loop, at)).arguments:
            continue
        is_shown = not facts_of(loop, at).failure and loop[at].text.count("\n") >= _FEWEST_LINES
        reads = _READS.search(f"{call.name} {call.arguments[:200]}")
        if is_shown and reads and not any(_written_by(call)):
            return at
    return None


def _changed_by(loop: Conversation, at: int) -> tuple[str, ...]:
    message = loop[at]
    if message.calls:
        return tuple(path for call in message.calls for path in _written_by(call))
    text = message.own_words
    command = text.rpartition("```bash")[2] if "```bash" in text else ""
    return (*_paths(_WRITTEN, text), *_paths(_WRITTEN_BY_SHELL, command))


def _written_by(call: ToolCall) -> Iterator[str]:
    arguments = arguments_of(call)
    commands = [str(arguments[key]) for key in _COMMAND_KEYS if key in arguments]
    named = [v for k, v in arguments.items() if _PATH_KEY.fullmatch(k) and isinstance(v, str)]
    if named and _WRITES.search(call.name):
        # One tool may both show and edit, as its command says.
        yield from () if any(map(_READS.fullmatch, commands)) else named
        return
    written = call.arguments.replace("\\n", "\n")
    yield from _paths(_WRITTEN, written)
    for command in commands if arguments else [written]:
        # What follows the first line of a command is mostly the text that it writes.
        yield from _paths(_WRITTEN_BY_SHELL, command.partition("\n")[0])


def _paths(pattern: re.Pattern[str], text: str) -> list[str]:
    return [found[found.lastindex or 0] for found in pattern.finditer(text)]
