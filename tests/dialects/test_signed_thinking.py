"""A rewrite never costs a conversation its next answer, though thinking is bound to its prefix."""

import hashlib
import json

import anthropic
import pytest
from aiohttp import web

from tests.support.dialects import CLAUDE, blocks_of, messages_faults, planned_in
from tests.support.messages import assistant, prose, small_talk, user
from tests.support.planning import MODELS

BINDING = "claude-opus-5-5"
TOOLS = [{"name": "read", "input_schema": {"type": "object"}}]
THOUGHT = {"type": "thinking", "thinking": "", "signature": "s"}
ENDING = [user("Go on."), assistant([THOUGHT, {"type": "text", "text": "Done."}]), user("And?")]


class StrictClaude:
    """Signs each thought with all that came before it, and checks the ones that come back."""

    def __init__(self, steps=0):
        self.steps, self.read, self.dropped, self.refused = steps, [], [], 0

    async def __call__(self, call):
        body = call.json
        binding = body.get("thinking", {}).get("block_binding")
        if binding and "thinking-binding-controls" not in call.headers.get("anthropic-beta", ""):
            return self.refuse("thinking.block_binding: Extra inputs are not permitted")
        if faults := messages_faults(body):
            return self.refuse(str(faults))
        prefix = [body.get("tools"), self.plain({"content": body.get("system", [])})]
        read = dropped = 0
        for message in body["messages"]:
            first = blocks_of(message)[0]
            if first["type"] == "thinking" and first["signature"] == self.sign(prefix):
                prefix.append(first)
                read += 1
            elif first["type"] == "thinking" and binding != {
                "prefix_mismatch_behavior": "drop_block"
            }:
                return self.refuse("The block is bound to a different conversation.")
            elif first["type"] == "thinking":
                dropped += 1
            prefix.append(self.plain(message))
        self.read.append(read)
        self.dropped.append(dropped)
        n = len(self.read)
        said = {"type": "text", "text": prose(60, n)}
        if n % (self.steps + 1):
            said = {"type": "tool_use", "id": f"call_{n}", "name": "read", "input": {"n": n}}
        content = [{**THOUGHT, "signature": self.sign(prefix)}, said]
        reply = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"]}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return web.json_response({**reply, "content": content, "usage": usage})

    @staticmethod
    def plain(message):
        blocks = [block for block in blocks_of(message) if block["type"] != "thinking"]
        return [{k: v for k, v in block.items() if k != "cache_control"} for block in blocks]

    @staticmethod
    def sign(prefix):
        return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()

    def refuse(self, message):
        self.refused += 1
        error = {"type": "invalid_request_error", "message": message}
        return web.json_response({"type": "error", "error": error}, status=400)


def converse(client, requests, model=BINDING, messages=None):
    messages = messages or [user(prose(60))]
    for n in range(requests):
        answer = client.messages.create(
            model=model, max_tokens=99, system="Be brief.", tools=TOOLS, messages=messages
        )
        last = answer.content[-1]
        reply = prose(120, n)
        if last.type == "tool_use":
            reply = [{"type": "tool_result", "tool_use_id": last.id, "content": reply}]
        messages += [assistant([block.to_dict() for block in answer.content]), user(reply)]
    return messages


@pytest.mark.parametrize(("mode", "steps"), [("normal", 0), ("budget", 2), ("agent", 40)])
def test_a_conversation_goes_on_through_several_cuts(proxy, upstream, mode, steps):
    upstream.respond = claude = StrictClaude(steps)
    messages = converse(proxy.sdk(anthropic.Anthropic, path="", mode=mode, budget=2500), 30)
    assert not claude.refused
    assert len(upstream.calls[-1].json["messages"]) < len(messages) / 2
    # Thinking that was made after a cut is still read, and none is ever altered.
    assert sum(claude.dropped) and max(claude.read[15:]) >= 2
    made = [message["content"][0] for message in messages[1::2]]
    for call in upstream.calls:
        assert all(message["content"][0] in made for message in call.json["messages"][1::2])


def test_the_server_does_enforce_the_binding(proxy, upstream):
    upstream.respond = StrictClaude()
    client = proxy.sdk(anthropic.Anthropic, path="")
    with pytest.raises(anthropic.BadRequestError, match="bound to a different conversation"):
        converse(client, 1, messages=converse(client, 3)[2:])


def test_a_model_that_is_not_known_to_bind_is_retried(proxy, upstream):
    upstream.respond = claude = StrictClaude()
    converse(proxy.sdk(anthropic.Anthropic, path="", mode="normal", budget=1000), 8, "house-model")
    assert claude.refused and len(claude.read) == 8


def test_an_untouched_request_may_follow_a_rewritten_one(proxy, upstream):
    upstream.respond = claude = StrictClaude()
    messages = converse(proxy.sdk(anthropic.Anthropic, path="", mode="lean"), 2)
    converse(proxy.sdk(anthropic.Anthropic, path="", mode="normal"), 1, messages=messages)
    assert (claude.refused, claude.dropped[-1]) == (1, 1)
    proxy.command("replay", "last")


def rewritten(model, **fields):
    body = {"model": model, "messages": [*small_talk(30), *ENDING], **fields}
    return planned_in("messages", body, "normal", 600).body


def test_only_models_that_bind_get_the_setting():
    assert "thinking" not in rewritten(CLAUDE)
    manual = {"type": "enabled", "budget_tokens": 1024}
    assert rewritten(BINDING, thinking=manual)["thinking"].items() > manual.items()
    names = [
        "claude-fable-5-1",
        "anthropic/claude-sonnet-5.5",
        "claude-opus-latest",
        "claude-opus-6",
    ]
    assert all(MODELS.named(name).binds_thinking for name in names)
    older = ["claude-fable-5", "claude-opus-5", "claude-opus-5-20260601", "claude-3-5-sonnet"]
    assert not any(MODELS.named(name).binds_thinking for name in older)


def test_a_callers_own_choice_stands():
    strict = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "error"}}
    assert rewritten(BINDING, thinking=strict)["thinking"] == strict


def test_where_there_is_no_such_setting_all_thinking_goes():
    sent = rewritten(BINDING, thinking={"type": "disabled"})
    assert sent["thinking"] == {"type": "disabled"} and not messages_faults(sent)
    assert "signature" not in json.dumps(sent) and "Done." in json.dumps(sent)
