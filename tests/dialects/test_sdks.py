"""Responses and Messages, through the official SDKs."""

import json

import anthropic
import openai
import pytest
from aiohttp import web
from openai.types.responses import Response, ResponseErrorEvent, ResponseStreamEvent
from pydantic import TypeAdapter

from proxy.dialects.registry import DIALECTS
from proxy.dialects.sse import event, event_data
from tests.support.dialects import CLAUDE, PATHS, request_in, view
from tests.support.messages import MODEL, assistant, prose, small_talk, system, user
from tests.support.proxy import KEY
from tests.support.upstream import streaming

HISTORY = [
    system("Be brief."),
    user("Our locker code is Heron-2290."),
    assistant("Noted."),
    *small_talk(60),
    user("What is the locker code?"),
]
TYPES = {
    "responses": (Response, TypeAdapter(ResponseStreamEvent)),
    "messages": (anthropic.types.Message, TypeAdapter(anthropic.types.RawMessageStreamEvent)),
}
ANSWERS = {
    "responses": {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": MODEL,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
            {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "status": "completed",
                "content": [{"type": "output_text", "text": "查一下。", "annotations": []}],
            },
            {"type": "function_call", "id": "fc_1", "call_id": "c1"}
            | {"name": "weather", "arguments": '{"city":"北京"}'},
        ],
        "usage": {
            "input_tokens": 30,
            "input_tokens_details": {"cached_tokens": 10, "cache_write_tokens": 8},
            "output_tokens": 5,
            "output_tokens_details": {"reasoning_tokens": 1},
            "total_tokens": 35,
        },
    },
    "messages": {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": CLAUDE,
        "content": [
            {"type": "thinking", "thinking": "Hm.", "signature": "sealed"},
            {"type": "text", "text": "查一下。"},
            {"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "北京"}},
        ],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 12, "output_tokens": 5}
        | {"cache_read_input_tokens": 10, "cache_creation_input_tokens": 8},
    },
}
each_dialect = pytest.mark.parametrize("dialect", TYPES)


def endpoint(proxy, dialect, **context):
    if dialect == "responses":
        return proxy.sdk(**context).responses
    return proxy.sdk(anthropic.Anthropic, path="", **context).messages


def streamed(api, body):
    """The answer that the SDK's own helper assembles."""
    with api.stream(**body) as stream:
        final = getattr(stream, "get_final_message", None) or stream.get_final_response
        return final()


def serve(upstream, dialect):
    async def respond(call):
        whole = json.dumps(ANSWERS[dialect]).encode()
        if call.json.get("stream"):
            return await streaming(call, DIALECTS[dialect].stream(whole, None))
        return web.json_response(body=whole)

    upstream.respond = respond


@each_dialect
def test_a_request_with_nothing_to_change_goes_byte_for_byte(proxy, upstream, dialect):
    body = json.dumps(request_in(dialect, HISTORY), indent=1).encode()
    for mode in ("full", "normal"):
        assert proxy.post(body, PATHS[dialect], mode=mode).forwarded == body
    assert upstream.calls[0].path == PATHS[dialect]


@each_dialect
def test_budget_recalls_and_the_archive_replays(proxy, upstream, dialect):
    serve(upstream, dialect)
    api = endpoint(proxy, dialect, mode="budget", budget=1500)
    record = api.with_raw_response.create(**request_in(dialect, HISTORY)).headers["x-context-id"]
    [call] = upstream.calls
    sent = view(dialect, call.json)
    assert sent.tokens <= 1500 and b"Heron-2290" in call.body and sent[0].text == "Be brief."
    assert call.headers["authorization"] == f"Bearer {KEY}"
    assert "查一下" in proxy.command("replay", record)
    assert (upstream.calls[1].path, upstream.calls[1].body) == (call.path, call.body)


@each_dialect
def test_a_streamed_answer_reaches_the_sdk_and_the_archive(proxy, upstream, dialect):
    serve(upstream, dialect)
    final = streamed(endpoint(proxy, dialect), request_in(dialect, [user("Weather?")]))
    assert all(text in final.to_json() for text in ("sealed", "查一下。", "北京"))
    record = proxy.record("last")
    listed = "output" if dialect == "responses" else "content"
    assert record["response"][listed] == ANSWERS[dialect][listed]
    counts = [record[f"{name}_tokens"] for name in ("input", "cache_read", "cache_write", "output")]
    assert (record["state"], counts) == ("complete", [30, 10, 8, 5])


@each_dialect
def test_a_cached_answer_is_served_whole_or_streamed(proxy, upstream, dialect):
    serve(upstream, dialect)
    api, body = (
        endpoint(proxy, dialect, mode="cache"),
        request_in(dialect, [user("Why does it rain?")]),
    )
    first = api.create(**body)
    assert api.create(**body) == first
    assert "北京" in streamed(api, body).to_json()
    assert len(upstream.calls) == 1


@each_dialect
def test_a_summary_is_asked_for_in_the_callers_dialect(proxy, upstream, dialect):
    async def respond(call):
        usage = DIALECTS[dialect].answer(json.dumps(ANSWERS[dialect]).encode()).usage
        return web.json_response(body=DIALECTS[dialect].write_response(MODEL, "A digest.", usage))

    upstream.respond = respond
    # The long last turn brings the only cut, so no further summary is begun in the background.
    body = request_in(dialect, [*small_talk(20), user(prose(1400))], model=MODEL)
    endpoint(proxy, dialect, mode="summary", budget=2800).create(**body)
    assert {call.path for call in upstream.side_calls} == {PATHS[dialect]}
    assert b"A digest." in upstream.calls[-1].body


@each_dialect
def test_what_the_proxy_writes_has_the_sdks_types(proxy, dialect):
    whole, events = TYPES[dialect]
    body = request_in(dialect, [user("Hello")], model="echo")
    answer = proxy.post(json.dumps(body).encode(), PATHS[dialect]).response
    assert "Hello" in whole.model_validate_json(answer.content).to_json()
    stream = proxy.post(json.dumps(body | {"stream": True}).encode(), PATHS[dialect]).response
    with_calls = DIALECTS[dialect].stream(json.dumps(ANSWERS[dialect]).encode(), None)
    assert (
        len([events.validate_json(data) for data in event_data(stream.content + with_calls)]) > 12
    )


def test_errors_take_the_dialects_shape(proxy):
    long = [user(prose(900))]
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long") as refusal:
        endpoint(proxy, "messages", mode="window", budget=200).create(
            **request_in("messages", long)
        )
    error = anthropic.types.ErrorResponse.model_validate(refusal.value.body).error
    assert error.type == "invalid_request_error"
    with pytest.raises(openai.BadRequestError) as refusal:
        endpoint(proxy, "responses", mode="window", budget=200).create(model=MODEL, input=long)
    assert (refusal.value.code, refusal.value.param) == ("context_length_exceeded", "input")


@each_dialect
def test_a_cut_stream_raises_in_the_sdk(proxy, upstream, dialect):
    whole = DIALECTS[dialect].stream(json.dumps(ANSWERS[dialect]).encode(), None)

    async def respond(call):
        return await streaming(call, whole[: whole.rindex(b"event:", 0, whole.index(b"weather"))])

    upstream.respond = respond
    body = request_in(dialect, [user("Weather?")], stream=True)
    events = endpoint(proxy, dialect).create(**body)
    with pytest.raises((openai.APIError, anthropic.APIError), match="unfinished"):
        list(events)
    record = proxy.record(events.response.headers["x-context-id"])
    assert record["state"] == "cut" and "查一下" in json.dumps(record, ensure_ascii=False)
    if dialect == "responses":
        stream = proxy.post(json.dumps(body).encode(), PATHS[dialect]).response.content
        ResponseErrorEvent.model_validate_json(list(event_data(stream))[-1])


@each_dialect
def test_an_error_inside_a_stream_is_no_answer(dialect):
    failure = {"type": "error", "error": {"message": "Overloaded"}}
    answer = DIALECTS[dialect].assemble(event(failure, "error"))
    assert (answer.finish, answer.error) == ("error", "Overloaded")


@pytest.mark.parametrize("dialect", TYPES)
def test_an_answer_can_be_appended_to_its_request(dialect):
    spoken = DIALECTS[dialect]
    request = spoken.parse(json.dumps(request_in(dialect, [user("Weather?")])).encode())
    reply = spoken.reply_items(spoken.answer(json.dumps(ANSWERS[dialect]).encode()))
    grown = json.loads(spoken.with_items(request, [*request.items, *reply]))
    said = view(dialect, grown)[1]
    assert (said.text, said.calls[0].name) == ("查一下。", "weather")
    assert "sealed" in json.dumps(grown)


def test_either_key_header_names_the_same_tenant(proxy, upstream):
    body = json.dumps(request_in("messages", [user("Hello")])).encode()
    old = proxy.http.post(PATHS["messages"], content=body, headers={"x-api-key": KEY})
    assert upstream.calls[0].headers["x-api-key"] == KEY
    records = [old.headers["x-context-id"], proxy.post(body, PATHS["messages"]).id]
    assert len({proxy.record(each)["tenant"] for each in records}) == 1


@pytest.mark.parametrize("field", ["previous_response_id", "conversation"])
def test_a_hidden_history_is_forwarded_with_a_warning(proxy, field):
    body = json.dumps(request_in("responses", HISTORY, **{field: "x_1"})).encode()
    reply = proxy.post(body, PATHS["responses"], mode="lean, cache")
    assert reply.forwarded == body and reply.headers["x-context-mode"] == "full"
    assert field in reply.headers["x-context-warning"]
    assert proxy.run("show", reply.id, "--raw").stdout == body


def test_string_input_stays_a_string(start_proxy):
    proxy = start_proxy(config={"modes": {"french": {"system": "Answer in French."}}})
    body = json.dumps({"model": MODEL, "input": "Hello"}).encode()
    sent = json.loads(proxy.post(body, PATHS["responses"], mode="french").forwarded)
    assert sent == {"model": MODEL, "input": "Hello", "instructions": "Answer in French."}


@each_dialect
@pytest.mark.parametrize("upstream_counts", [True, False])
def test_a_count_is_of_what_would_be_sent(proxy, upstream, dialect, upstream_counts):
    async def respond(call):
        is_count = call.path.endswith("_tokens")
        return web.json_response(
            {"input_tokens": 77}, status=404 if is_count > upstream_counts else 200
        )

    upstream.respond = respond
    body = request_in(dialect, HISTORY, model=MODEL)
    api = endpoint(proxy, dialect, mode="budget", budget=1500)
    first = api.with_raw_response.create(**body).headers
    body.pop("max_tokens", None)
    count = (api.count_tokens if dialect == "messages" else api.input_tokens.count)(**body)
    assert count.input_tokens == (77 if upstream_counts else int(first["x-context-tokens-sent"]))
    created, counted = (view(dialect, call.json) for call in upstream.calls)
    assert created.messages == counted.messages
    assert proxy.record("last")["id"] == first["x-context-id"]


def test_a_count_writes_no_summary(proxy, upstream):
    api = endpoint(proxy, "responses", mode="summary", budget=2500, user="counting")
    assert api.input_tokens.count(model="echo", input=HISTORY).input_tokens <= 2500
    assert not proxy.command("log", "--user", "counting", "--json").strip("[]\n ")
