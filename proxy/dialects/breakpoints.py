"""Cache breakpoints, for providers that cache a prefix only where one is marked.

A client marks the end of its prompt. After a rewrite that may be behind recalled text, which the
next prompt will not repeat, so every turn would pay for a write and none would read it.
"""

import re
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import msgspec
from msgspec import Raw

from proxy.core.body import Item
from proxy.core.model import Breakpoint
from proxy.core.plan import Plan
from proxy.dialects import wire
from proxy.dialects.content import RenderedItem

_MOST = 4
# No provider caches a shorter prefix.
_SHORTEST_PREFIX = 512
_RESULTS = ("function_call_output", "custom_tool_call_output")


@dataclass(frozen=True)
class MarkerStyle:
    field: Breakpoint
    value: Raw
    parts: tuple[str, ...]
    """The types of part that can be marked. The first is that of text."""
    roles: tuple[str, ...] = ("system", "developer", "user", "assistant", "tool")

    @cached_property
    def markers(self) -> re.Pattern[bytes]:
        return re.compile(rb'"%b"\s*:\s*(\{[^{}]*\})' % self.field.encode())


_EXPLICIT = Raw(b'{"mode":"explicit"}')
ANTHROPIC = MarkerStyle(
    "cache_control",
    Raw(b'{"type":"ephemeral"}'),
    ("text", "image", "document", "search_result", "tool_use", "tool_result"),
)
OPENAI_CHAT = MarkerStyle("prompt_cache_breakpoint", _EXPLICIT, ("text", "image_url", "file"))
OPENAI_RESPONSES = MarkerStyle(
    "prompt_cache_breakpoint",
    _EXPLICIT,
    ("input_text", "input_image", "input_file"),
    roles=("system", "developer", "user"),
)


def place(entries: list[RenderedItem], fields: wire.Fields, plan: Plan, style: MarkerStyle) -> None:
    """Mark the prefixes that later prompts will repeat. The caller's own markers count."""
    marks = {
        at: found for at, (_, item) in enumerate(entries) if (found := style.markers.findall(item))
    }
    callers_own = bool(marks)
    automatic = _automatic_marker(fields, style)
    room = _MOST - sum(map(len, marks.values())) - bool(automatic)
    room -= len(style.markers.findall(fields.get("tools", b"")))

    for rank, end in enumerate(_wanted(entries, fields, plan)):
        if automatic and end == len(entries):
            continue
        for at in reversed(range(end)):
            if at in marks:
                break
            # Lifetimes may only get shorter along a prompt, so a new marker copies the next one.
            later = [marks[other][0] for other in sorted(marks) if other > at]
            value = Raw(later[0]) if later else automatic or style.value
            if (marked := _marked(entries[at][1], style, value)) is None:
                continue
            if room <= 0 and not rank:
                room += _give_up_one(entries, marks, plan, style)
            if room > 0:
                entries[at], marks[at], room = (entries[at][0], marked), [bytes(value)], room - 1
            break

    # OpenAI's own breakpoint would charge for writing recalled text that is never read again.
    unread = plan.added("question") and not wire.is_set(fields, "tools")
    if unread and marks and not callers_own and style is not ANTHROPIC:
        fields.setdefault("prompt_cache_options", _EXPLICIT)


def _automatic_marker(fields: wire.Fields, style: MarkerStyle) -> Raw | None:
    """The marker that the provider itself puts at the end of the prompt, if any."""
    if style is ANTHROPIC:
        return fields[style.field] if wire.is_set(fields, style.field) else None
    options = wire.object_in(fields, "prompt_cache_options")
    return None if options.get("mode") == "explicit" else style.value


def _wanted(entries: list[RenderedItem], fields: wire.Fields, plan: Plan) -> list[int]:
    """The length in entries of each prefix that is worth caching, the most valuable first."""
    conversation = plan.conversation
    question, roles = conversation.question, conversation.roles

    def before(message: int) -> int:
        return bisect_left(entries, message, key=lambda entry: entry[0])

    system, history = before(conversation.lead), before(question)
    # What the last turn cached is found only by a marker that is on it, or close behind.
    earlier = before(roles.rfind("u", 0, question))
    wanted = [end for end in (history, earlier) if end > system]
    is_repeated = bool(wanted) and not plan.added("question")
    if not wanted or plan.added("system") or _fixed(plan) >= _SHORTEST_PREFIX:
        wanted.append(system)
    if is_repeated or "t" in roles[question:]:
        return [len(entries), *wanted]
    return wanted + [len(entries)] * wire.is_set(fields, "tools")


def _fixed(plan: Plan) -> int:
    return plan.conversation.extra + plan.conversation.offsets[plan.conversation.lead]


def _marked(item: Item, style: MarkerStyle, value: Raw) -> Raw | None:
    """The item with a marker on its last part, or None if that cannot take one."""
    members = wire.members(item)
    is_result = wire.field(members, "type", object) in _RESULTS
    name = "output" if is_result else "content"
    if not wire.is_set(members, name):
        return None
    if not is_result and wire.field(members, "role", object) not in style.roles:
        return None
    if wire.is_list(members[name]):
        parts = wire.elements(members[name])
    else:
        parts = [wire.encode({"type": style.parts[0], "text": members[name]})]
    last = msgspec.json.decode(parts[-1]) if parts else None
    if not isinstance(last, dict) or last.get("type") not in style.parts:
        return None
    if not str(last.get("text", "not text")).strip():
        return None
    parts[-1] = wire.encode({**wire.members(parts[-1]), style.field: value})
    return wire.encode({**members, name: parts})


def _give_up_one(
    entries: list[RenderedItem], marks: dict[int, list[bytes]], plan: Plan, style: MarkerStyle
) -> int:
    """Unmark the earliest message after the system prompt. Gives the number of markers freed."""
    for at in marks:
        message, item = entries[at]
        members = wire.members(item)
        name = "content" if "content" in members else "output"
        if message < plan.conversation.lead or not wire.is_list(members.get(name, Raw(b"0"))):
            continue
        parts = wire.field(members, name, list[object])
        for part in parts:
            if isinstance(part, dict):
                part.pop(style.field, None)
        bare = wire.encode({**members, name: parts})
        if not style.markers.search(bare):
            entries[at] = message, bare
            return len(marks.pop(at))
    return 0
