"""A provider with a prompt cache and a ledger. It counts and caches in its own way."""

import json
import re

from aiohttp import web

from tests.support.dialects import blocks_of
from tests.support.upstream import completion

_WORD = re.compile(r"\w{1,5}|[^\w\s]")
_TEMPLATE = [f"<template {n}>" for n in range(120)]
_SHORTEST, _STEP, _LOOK_BACK = 1024, 128, 20
READ, WRITE, LONG_WRITE = 0.1, 1.25, 2


class Ledger:
    """Each entry has the input tokens of a request, and those read, written and billed."""

    def __init__(self):
        self.entries = []
        self._cached = set()

    @property
    def billed(self):
        return [entry["billed"] for entry in self.entries]

    def enter(self, body):
        tokens, ends, marks = _read(body)
        if body["model"] == "gpt-5.6" and "prompt_cache_options" not in body:
            marks.setdefault(len(ends) - 1, {})
        if body["model"].startswith(("claude", "gpt-5.6")):
            read, written, long = self._at_breakpoints(tokens, ends, marks)
        else:
            read, written, long = self._by_prefix(tokens), 0, 0
        cached = read * READ + (written - long) * WRITE + long * LONG_WRITE
        billed = len(tokens) - read - written + cached
        entry = {"input": len(tokens), "read": read, "written": written, "long": long}
        self.entries.append(entry | {"billed": billed})
        return entry

    def _by_prefix(self, tokens):
        names = {end: hash(tuple(tokens[:end])) for end in range(_SHORTEST, len(tokens) + 1, _STEP)}
        read = max((end for end, name in names.items() if name in self._cached), default=0)
        self._cached.update(names.values())
        return read

    def _at_breakpoints(self, tokens, ends, marks):
        looked_at = {end for at in marks for end in ends[max(at - _LOOK_BACK, 0) : at + 1]}
        found = [end for end in looked_at if hash(tuple(tokens[:end])) in self._cached]
        read = max(found, default=0)
        kept = {ends[at]: marker for at, marker in marks.items() if ends[at] >= _SHORTEST}
        self._cached.update(hash(tuple(tokens[:end])) for end in kept)
        long = [end for end, marker in kept.items() if marker.get("ttl") == "1h"]
        return read, max([read, *kept]) - read, max([read, *long]) - read

    async def respond(self, call):
        """For `Upstream.respond`."""
        tokens, read, written, long = self.enter(call.json).values()
        if call.path.endswith("/messages"):
            usage = {
                "input_tokens": tokens - read - written,
                "output_tokens": 2,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "cache_creation": {"ephemeral_1h_input_tokens": long},
            }
            said = {"role": "assistant", "content": [{"type": "text", "text": "Very well."}]}
            body = {"type": "message", **said, "stop_reason": "end_turn"}
        else:
            usage = {"prompt_tokens": tokens, "completion_tokens": 2}
            usage["prompt_tokens_details"] = {"cached_tokens": read, "cache_write_tokens": written}
            body = json.loads(completion("Very well.").body)
        return web.json_response(body | {"usage": usage})


def _read(body):
    """The tokens, where each block ends among them, and the markers by block."""
    system = [{"role": "system", "content": body["system"]}] if "system" in body else []
    tokens, ends, marks = [*_TEMPLATE, *_WORD.findall(json.dumps(body.get("tools", [])))], [], {}
    for message in [*system, *body["messages"]]:
        tokens += ["<start>", message["role"], "<body>"]
        content = blocks_of(message) if message["content"] else []
        for block in map(dict, [*content, *message.get("tool_calls", ())]):
            if marker := block.pop("cache_control", 0) or block.pop("prompt_cache_breakpoint", 0):
                marks[len(ends)] = marker
            tokens += _WORD.findall(block.get("text") or block.get("content") or json.dumps(block))
            ends.append(len(tokens))
    return tokens, ends, marks
