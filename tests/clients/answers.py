"""A model's answer, streamed in each of the three dialects."""

import json
from dataclasses import dataclass
from uuid import uuid4


@dataclass(frozen=True)
class ToolUse:
    name: str
    input: dict | str
    """Text is for one of Responses' custom tools."""
    namespace: str | None = None


@dataclass(frozen=True)
class Said:
    text: str = ""
    calls: tuple = ()
    thought: str = ""


def stream_of(dialect, said, model, prompt_tokens):
    events = _WRITERS[dialect](said, model, prompt_tokens)
    if dialect == "chat":
        lines = [*(f"data: {json.dumps(event)}" for event in events), "data: [DONE]"]
    else:
        lines = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    return "".join(f"{line}\n\n" for line in lines).encode()


def whole_chat_answer(said, model, prompt_tokens):
    message = {"role": "assistant", "content": said.text}
    return {
        "id": _id("chatcmpl"),
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": _chat_usage(prompt_tokens),
    }


_OUTPUT_TOKENS = 40


def _id(kind):
    return f"{kind}_{uuid4().hex[:24]}"


def _chat_usage(prompt_tokens):
    return {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": _OUTPUT_TOKENS,
        "total_tokens": prompt_tokens + _OUTPUT_TOKENS,
    }


def _chat(said, model, prompt_tokens):
    head = {"id": _id("chatcmpl"), "object": "chat.completion.chunk", "created": 1, "model": model}
    deltas = [{"role": "assistant"}]
    if said.thought:
        deltas.append({"reasoning_content": said.thought})
    if said.text:
        deltas.append({"content": said.text})
    for index, call in enumerate(said.calls):
        function = {"name": call.name, "arguments": json.dumps(call.input)}
        use = {"index": index, "id": _id("call"), "type": "function", "function": function}
        deltas.append({"tool_calls": [use]})
    for delta in deltas:
        yield {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    finish = "tool_calls" if said.calls else "stop"
    yield {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    yield {**head, "choices": [], "usage": _chat_usage(prompt_tokens)}


def _messages(said, model, prompt_tokens):
    blocks = []
    if said.thought:
        thinking = {"type": "thinking_delta", "thinking": said.thought}
        signature = {"type": "signature_delta", "signature": _id("sig")}
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, thinking, signature))
    if said.text:
        blocks.append(({"type": "text", "text": ""}, {"type": "text_delta", "text": said.text}))
    for call in said.calls:
        use = {"type": "tool_use", "id": _id("toolu"), "name": call.name, "input": {}}
        blocks.append((use, {"type": "input_json_delta", "partial_json": json.dumps(call.input)}))

    usage = {"input_tokens": prompt_tokens, "output_tokens": _OUTPUT_TOKENS}
    message = {"id": _id("msg"), "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    for index, (block, *deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if said.calls else "end_turn", "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _responses(said, model, prompt_tokens):
    items = []
    if said.thought:
        summary = [{"type": "summary_text", "text": said.thought}]
        hidden = {"encrypted_content": _id("sealed")}
        items.append({"type": "reasoning", "id": _id("rs"), "summary": summary, **hidden})
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        items.append({"type": "message", "id": _id("msg"), "role": "assistant", "content": content})
    items += map(_call_item, said.calls)

    response = {"id": _id("resp"), "object": "response", "created_at": 1, "model": model}
    yield {"type": "response.created", "response": {**response, "status": "in_progress"}}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {
        "input_tokens": prompt_tokens,
        "output_tokens": _OUTPUT_TOKENS,
        "total_tokens": prompt_tokens + _OUTPUT_TOKENS,
    }
    ended = {"status": "completed", "output": items, "usage": usage}
    yield {"type": "response.completed", "response": {**response, **ended}}


def _call_item(call):
    item = {"call_id": _id("call"), "name": call.name}
    if call.namespace:
        item["namespace"] = call.namespace
    if isinstance(call.input, str):
        return {"type": "custom_tool_call", "id": _id("ctc"), **item, "input": call.input}
    return {"type": "function_call", "id": _id("fc"), **item, "arguments": json.dumps(call.input)}


_WRITERS = {"chat": _chat, "messages": _messages, "responses": _responses}
