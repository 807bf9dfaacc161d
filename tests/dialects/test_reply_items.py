"""A kept session sends a chat answer back with every field that its provider may need."""

import json

import pytest

from proxy.dialects.chat import response

CALL = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}
SIGNED = {**CALL, "extra_content": {"google": {"thought_signature": "c2ln"}}}
ANSWER_ONLY = {"annotations": [], "refusal": None, "audio": None, "function_call": None}


def sent_back(answer):
    (item,) = response.reply_items(answer)
    return json.loads(item)


def streamed(*deltas):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": "stop"}]
    events = [f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices]
    return response.assemble("".join(events).encode())


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_content": ""},
        {"reasoning": "Read it first."},
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln", "index": 0}]},
        {"thinking_blocks": [{"type": "thinking", "thinking": "", "signature": "c2ln"}]},
        {"tool_calls": [SIGNED]},
        {"musings": {"sealed": "c2ln"}},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_reasoning_goes_back_as_it_came(fields):
    message = {"role": "assistant", "content": None, "tool_calls": [CALL], **fields}
    said = message | ANSWER_ONLY
    body = json.dumps({"choices": [{"message": said, "finish_reason": "tool_calls"}]}).encode()
    assert sent_back(response.answer(body)) == message
    assert sent_back(streamed(said, dict.fromkeys(fields))) == message


def test_a_thinking_block_that_came_in_pieces_goes_back_whole():
    pieces = [("Read ", ""), ("it.", ""), ("", "one"), ("Again.", ""), ("", "two")]
    blocks = [{"type": "thinking", "thinking": text, "signature": sign} for text, sign in pieces]
    answer = streamed(*({"thinking_blocks": [block]} for block in blocks), {"content": "Done."})
    kept = sent_back(answer)["thinking_blocks"]
    assert [(each["thinking"], each["signature"]) for each in kept] == [
        ("Read it.", "one"),
        ("Again.", "two"),
    ]


def test_an_empty_list_of_calls_and_the_sound_of_an_answer_are_left_out():
    answer = streamed({"content": "Hi.", "tool_calls": [], "audio": {"id": "a1", "data": "AAAA"}})
    assert sent_back(answer) == {"role": "assistant", "content": "Hi.", "audio": {"id": "a1"}}
