"""A request as a model server sees it: its text, its size and its faults.

This shares nothing with the proxy's own readers but the vocabulary, so it can catch them out.
"""

import functools
import json
from itertools import pairwise

from tests.support.dialects import blocks_of, markers
from tests.support.planning import MODELS

_NOT_SHOWN = {"cache_control", "prompt_cache_breakpoint", "signature", "encrypted_content"}
_NOT_SHOWN |= {"type", "id", "call_id", "tool_call_id", "tool_use_id", "role", "status"}
_FRAMING = 3


def sections_of(body):
    """The prompt, in the order in which it is cached: a text for the tools and each message."""
    items = body.get("messages") or body.get("input") or []
    tools = [tool for tool in body.get("tools", ()) if not tool.get("defer_loading")]
    sections = [f"[tools]\n{_schemas(tools)}"] if tools else []
    if system := body.get("system") or body.get("instructions"):
        sections.append(f"[system]\n{_text(system)}")
    return sections + [f"[{item.get('role') or item['type']}]\n{_text(item)}" for item in items]


def _schemas(tools):
    return json.dumps([{k: v for k, v in tool.items() if k != "cache_control"} for tool in tools])


def _text(value):
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    if value.get("type") == "tool_use":
        return f"{value['name']}\n{json.dumps(value['input'])}"
    if value.get("type") == "additional_tools":
        return _schemas(value["tools"])
    return _text([part for name, part in value.items() if name not in _NOT_SHOWN])


def size_of(sections):
    return sum(map(_tokens, sections))


@functools.lru_cache(4096)
def _tokens(section):
    return MODELS.named("gpt-5").tokenizer.count(section) + _FRAMING


def output_limit(body):
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    return next((body[name] for name in names if body.get(name)), 0)


def faults_of(dialect, body):
    """What a strict provider would refuse."""
    return sorted(set(_CHECKS[dialect](body)))


def _chat_faults(body):
    spoken = [each for each in body["messages"] if each["role"] not in ("system", "developer")]
    if not spoken or spoken[0]["role"] != "user":
        yield "does not open on a user message"
    waiting = set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                yield "result without a call"
            waiting.discard(message["tool_call_id"])
            continue
        if waiting:
            yield "call without a result"
        waiting = {call["id"] for call in message.get("tool_calls") or ()}
        if not message.get("content") and not waiting:
            yield "empty message"
        for call in message.get("tool_calls") or ():
            yield from _argument_faults(call["function"]["arguments"])
    if waiting:
        yield "call without a result"


def _argument_faults(arguments):
    try:
        json.loads(arguments)
    except ValueError:
        yield "arguments that are not JSON"


def _messages_faults(body):
    messages = body["messages"]
    if messages[0]["role"] != "user":
        yield "does not open on a user message"
    if markers(body) > 4:
        yield "over four breakpoints"
    tools = {tool["name"] for tool in body.get("tools", ())}
    for before, message in pairwise([{"role": "", "content": []}, *messages]):
        blocks = blocks_of(message)
        calls = [block["id"] for block in blocks_of(before) if block["type"] == "tool_use"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        if sorted(calls) != sorted(block["tool_use_id"] for block in results):
            yield "results do not match calls"
        if blocks[: len(results)] != results:
            yield "results do not come first"
        if any(not block.get("text", "-").strip() for block in blocks):
            yield "empty text"
        if not blocks and message["role"] != "system":
            yield "empty message"
        if any(block["type"] == "thinking" and not block.get("signature") for block in blocks):
            yield "thinking without its signature"
        if (before["role"], message["role"]) in {("assistant", "system"), ("system", "user")}:
            yield "a system message that is not between a user's and an assistant's"
        parts = [part for block in results if block.get("content") for part in blocks_of(block)]
        if any(p["type"] == "tool_reference" and p["tool_name"] not in tools for p in parts):
            yield "reference to an unknown tool"
    if messages[-1]["role"] == "assistant":
        yield "ends on an assistant message"


def _responses_faults(body):
    items = body["input"]
    if not any(item.get("role") == "user" or item.get("type") == "agent_message" for item in items):
        yield "no user message"
    waiting = set()
    for item, after in pairwise([*items, {}]):
        kind = item.get("type", "message")
        if kind.endswith("_call"):
            waiting.add(item["call_id"])
        elif kind.endswith("_call_output"):
            if item["call_id"] not in waiting:
                yield "result without a call"
            waiting.discard(item["call_id"])
        if kind == "function_call":
            yield from _argument_faults(item["arguments"])
        follows = after.get("role") == "assistant" or after.get("type", "").endswith("_call")
        if kind == "reasoning" and not follows:
            yield "reasoning without its successor"
    if waiting:
        yield "call without a result"


_CHECKS = {"chat": _chat_faults, "messages": _messages_faults, "responses": _responses_faults}
