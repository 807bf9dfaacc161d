"""Seeded fuzzing of the parsers that are our own. A hang would meet the clients' timeouts."""

import http.client
import json
import os
import random

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.core.answer import Usage
from proxy.dialects.registry import DIALECTS
from proxy.models.figures import is_plausible
from proxy.models.overflow import Size, read_overflow
from proxy.text.passages import split
from proxy.text.tokens import O200K
from tests.support.messages import MODEL, calling, result, small_talk, user

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "150"))
ODD_VALUES = [
    None,
    True,
    -1,
    1e308,
    2**70,
    "",
    "\ud83d",
    "\0",
    "你" * 300,
    [],
    [None],
    {},
    [[]],
    [{}],
]
MODES = ["full", "normal", "window", "budget", "summary", "agent", "deep", "anchor", "cache"]
HEADERS = [
    *(f"x-context-{name}" for name in ("mode", "budget", "turns", "user", "session", "task")),
    *("x-context-segment", "x-context-archive", "x-context-cache", "cache-control"),
    *("authorization", "x-api-key", "via", "origin", "anthropic-version", "content-encoding"),
]
FRAGMENTS = [
    *(b"", b" ", b",", b"/", b"-", b".", b"=", b"0", b"7", b"9" * 30, b"9" * 5000, b"k", b"1e9"),
    *(b"\xff", b"\xed\xa0\xbd", "²٣你".encode(), b"%00", b"nan", b"Bearer ", b"max-age", b"ctxk-"),
    *(mode.encode() for mode in (*MODES, "observe")),
]
REQUESTS = {
    "chat": {"messages": [*small_talk(3), user("Go"), calling(("1", "f", {})), result("1", "Ok")]},
    "messages": {"system": "Be brief.", "max_tokens": 50, "messages": [*small_talk(3), user("Go")]},
    "responses": {"instructions": "Be brief.", "input": [*small_talk(3), user("Go")]},
}


def twisted(value, chance):
    """The JSON value with one of its parts missing, or replaced by an odd one."""
    if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
        return chance.choice(ODD_VALUES)
    copy = value.copy()
    key = chance.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if chance.random() < 0.15:
        del copy[key]
    else:
        copy[key] = twisted(copy[key], chance)
    return copy


def mangled(stream, chance):
    """The events with their data twisted, their order changed, or their bytes damaged."""
    lines = stream.split(b"\n")
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(lines))
        label, brace, rest = lines[at].partition(b"{")
        if brace and chance.random() < 0.8 and lines[at] in stream:
            lines[at] = label + json.dumps(twisted(json.loads(brace + rest), chance)).encode()
        else:
            cut = lines[at][: chance.randrange(40)] + chance.choice([b"\xfe", b"\r\xfe"])
            lines[at] = chance.choice([cut, b"", chance.choice(lines)])
    return b"\n".join(lines)


def body_for(dialect, **fields):
    return json.dumps({"model": MODEL, **REQUESTS[dialect.name], **fields}).encode()


def test_headers(proxy):
    chance = random.Random(1)
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=30)
    for _ in range(2 * ROUNDS):
        headers = {"x-context-mode": chance.choice(MODES), "x-context-task": "fuzz"}
        for name in chance.sample(HEADERS, chance.randint(1, 2)):
            headers[name] = b"".join(chance.choices(FRAGMENTS, k=chance.randint(1, 3)))
        connection.request("POST", "/v1/chat/completions", body_for(DIALECTS["chat"]), headers)
        response = connection.getresponse()
        response.read()
        assert response.status < 500, headers
    connection.close()


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_requests(proxy, dialect):
    chance = random.Random(2)
    for _ in range(ROUNDS):
        body = json.loads(body_for(dialect, user="ann", stream=False, tools=[{"name": "f"}]))
        data = json.dumps(twisted(body, chance)).encode()
        mode = chance.choice(MODES)
        reply = proxy.post(data, f"/v1/{dialect.path}", mode=mode, budget=200, task="fuzz")
        assert reply.status < 500, (mode, data)


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_responses_and_streams(proxy, upstream, dialect):
    async def respond(call):
        kind = "text/event-stream" if is_stream else "application/json"
        return web.Response(body=damaged, content_type=kind)

    chance, upstream.respond = random.Random(3), respond
    whole = dialect.write_response(MODEL, "Hello, 世界", Usage(5, 2))
    stream = dialect.stream(whole, dialect.parse(body_for(dialect, stream=True)))
    logged = len(proxy.log)
    for number in range(10 * ROUNDS):
        is_stream = chance.random() < 0.7
        damaged = mangled(stream if is_stream else whole, chance)
        answer = (dialect.assemble if is_stream else dialect.answer)(damaged)
        assert isinstance(answer.text, str) and isinstance(answer.error, str), damaged
        if number % 20 == 0:
            reply = proxy.post(body_for(dialect, stream=is_stream), f"/v1/{dialect.path}")
            relayed = reply.response.content
            assert relayed == damaged or b"upstream_failed" in relayed, damaged
    proxy.record(reply.id)
    assert "level='error'" not in proxy.log[logged:]


def built_from(*fragments):
    return st.lists(st.sampled_from(fragments) | st.text(max_size=3), max_size=60).map("".join)


@settings(max_examples=ROUNDS)
@given(
    built_from("```", "~~~", "\n", "\r\n", "\n\n", "# ", ". ", "Dr. ", "。", " " * 50, "|", "😀")
)
def test_passages(text):
    for tokens in (1, 7, 40):
        pieces = split(text, tokens, O200K)
        assert "".join(pieces) == text
        assert all(0 < O200K.count(piece) <= tokens or len(piece) == 1 for piece in pieces)


@settings(max_examples=ROUNDS)
@given(
    built_from(
        *("maximum context length is ", '"n_ctx":', "prompt is too long: ", " tokens > ", "("),
        *("exceed context limit: ", " + ", " in the messages", "0", "4096", ",", "9" * 5000, "٣"),
    )
)
def test_overflow_errors(text):
    found = read_overflow(text.encode(), Size(5000, 1000)) or ()
    assert all(number is None or is_plausible(number) for number in found[1:2])
