"""Chat conversations in the other two dialects, and those dialects' rules."""

import json
from itertools import groupby, pairwise

from proxy.dialects.registry import DIALECTS
from proxy.engine.limits import limits_for
from proxy.engine.planner import make_plan
from proxy.engine.scene import Scene
from proxy.text.tokens import O200K
from tests.support.messages import MODEL
from tests.support.planning import MODELS, Planned, builtin_modes

CLAUDE = "claude-sonnet-4-5"
_READ_BY_THE_MODEL = ("system", "instructions", "content", "text", "output", "arguments", "name")
PATHS = {name: f"/v1/{dialect.path}" for name, dialect in DIALECTS.items()}


def request_in(dialect, messages, **fields):
    """The body that a client of this dialect would send for a chat conversation."""
    system = [each["content"] for each in messages[:1] if each["role"] == "system"]
    turns = messages[len(system) :]
    if dialect == "chat":
        return {"model": MODEL, "messages": messages, **fields}
    if dialect == "responses":
        head = {"model": MODEL} | ({"instructions": system[0]} if system else {})
        items = [item for n, each in enumerate(turns) for item in _items(each, n)]
        return {**head, "input": items, **fields}
    listed = []
    for is_result, group in groupby(turns, lambda each: each["role"] == "tool"):
        run = list(group)
        listed += [_results(run)] if is_result else map(_message, run)
    head = {"model": CLAUDE, "max_tokens": 100} | ({"system": system[0]} if system else {})
    return {**head, "messages": listed, **fields}


def _items(message, n):
    if message["role"] == "tool":
        answered = {"call_id": message["tool_call_id"], "output": message["content"]}
        return [{"type": "function_call_output", **answered}]
    if message["role"] == "user":
        parts = _parts(message, "input_text", {"type": "input_image", "file_id": "f1"})
        return [{"role": "user", "content": parts}]
    reasoning = {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": "x" * 90}
    calls = [
        {"type": "function_call", "id": f"fc_{n}", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", ())
    ]
    text = {"type": "output_text", "text": message["content"], "annotations": []}
    said = {"type": "message", "id": f"msg_{n}", "role": "assistant", "phase": "final_answer"}
    return [reasoning, *(calls or [{**said, "content": [text]}])]


def _message(message):
    calls = [
        {"type": "tool_use", "id": call["id"], "name": function["name"], "input": arguments}
        for call in message.get("tool_calls", ())
        for function in [call["function"]]
        for arguments in [json.loads(function["arguments"])]
    ]
    image = {"type": "image", "source": {"type": "file", "file_id": "f1"}}
    return {"role": message["role"], "content": calls or _parts(message, "text", image)}


def _results(results):
    blocks = [
        {"type": "tool_result", "tool_use_id": each["tool_call_id"], "content": each["content"]}
        for each in results
    ]
    return {"role": "user", "content": blocks}


def _parts(message, text_type, image):
    if isinstance(message["content"], str):
        return message["content"]
    return [{**part, "type": text_type} if "text" in part else image for part in message["content"]]


def planned_in(dialect, body, mode, budget=None, **scene):
    """Plan and render in this process."""
    dialect, mode = DIALECTS[dialect], builtin_modes()[mode]
    request = dialect.parse(json.dumps(body).encode())
    model = MODELS.named(request.model)
    conversation = dialect.read(request, model)
    limits = limits_for(
        model,
        mode.shares.output,
        cap=mode.cap,
        budget=budget,
        max_output=request.max_output,
        conversation=conversation,
    )
    scene = Scene(model, limits, mode.shares, caching=dialect.caching(request, model), **scene)
    plan = make_plan(conversation, mode.steps, scene, mode.system)
    sent = dialect.render(request, plan, model) if plan.changes_anything else request.body
    return Planned(plan, json.loads(sent.data))


def view(dialect, body):
    """The conversation that the engine sees."""
    request = DIALECTS[dialect].parse(json.dumps(body).encode())
    return DIALECTS[dialect].read(request, MODELS.named(request.model))


def recount(body):
    """A request's tokens, by a count that owes nothing to the proxy's readers."""

    def texts(value, name):
        if isinstance(value, dict) and value.get("type") == "tool_use":
            return [value["name"], json.dumps(value["input"], separators=(",", ":"))]
        if isinstance(value, dict):
            return [text for key, member in value.items() for text in texts(member, key)]
        if isinstance(value, list):
            return [text for element in value for text in texts(element, name)]
        return [value] if name in _READ_BY_THE_MODEL and isinstance(value, str) else []

    items = body.get("messages") or body["input"]
    return sum(map(O200K.count, texts(body, ""))) + 3 * len(items)


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def markers(body, field="cache_control"):
    """How many cache breakpoints a request has."""
    return json.dumps(body).count(f'"{field}": {{')


def messages_faults(body):
    """What Anthropic would refuse."""
    messages = body["messages"]
    found = set()
    for before, message in pairwise([{"role": "assistant", "content": []}, *messages]):
        blocks = blocks_of(message)
        calls = [block["id"] for block in blocks_of(before) if block["type"] == "tool_use"]
        results = [block.get("tool_use_id") for block in blocks if block["type"] == "tool_result"]
        problems = {
            "roles do not alternate": before["role"] == message["role"],
            "results do not match calls": results != calls,
            "results do not come first": any("tool_use_id" not in b for b in blocks[: len(calls)]),
            "empty content": not blocks or any(not b.get("text", "-").strip() for b in blocks),
        }
        found.update(name for name, present in problems.items() if present)
    return found | ({"over four breakpoints"} if markers(body) > 4 else set())


def responses_faults(body):
    """What OpenAI would refuse, given the ids that `request_in` makes."""
    items = body["input"]
    found = set() if items[0].get("role") == "user" else {"does not open on a user message"}
    ids, waiting = {item.get("id") for item in items}, []
    for item, after in pairwise([*items, {}]):
        kind, step = item.get("type"), item.get("id", "").partition("_")[2]
        if kind == "function_call":
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in waiting:
                return {"result without a call"}
            waiting.remove(item["call_id"])
        if kind == "reasoning" and not after.get("id", "").endswith(f"_{step}"):
            found.add("reasoning without its successor")
        if step and f"rs_{step}" not in ids:
            found.add("item without its reasoning")
    return found | ({"call without a result"} if waiting else set())
