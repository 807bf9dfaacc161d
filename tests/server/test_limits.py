"""Past a limit, input is refused before it can cost much. Within it, it is served."""

import contextlib
import json
import resource
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.exchange.limits import MOST_MESSAGES, count_values
from tests.support.messages import MODEL, assistant, prose, user

_values = st.recursive(
    st.none() | st.text('\\",[{]}a你'),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(st.text('\\",'), inner, min_size=1),
    max_leaves=10,
)


def values_in(value):
    members = value.values() if isinstance(value, dict) else value
    return sum(1 + values_in(each) for each in members) if isinstance(value, dict | list) else 0


@given(_values, st.integers(1, 9))
def test_values_are_counted_wherever_the_slices_fall(value, step):
    assert count_values(json.dumps(value).encode(), 10**6, step) == values_in(value)


def request(messages):
    return b'{"model":"%b","messages":[%b]}' % (MODEL.encode(), messages)


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
def test_input_past_the_limits_is_refused_under_a_memory_cap(start_proxy):
    proxy = start_proxy()
    resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (600 << 20,) * 2)
    message = b'{"role":"user","content":"a"}'
    for body, status, cause in [
        (request(b"0," * 30_000_000 + b"0"), 413, "JSON values"),
        (request(b'{"role":"user","content":[%b{}]}' % (b"{}," * 20_000_000)), 413, "JSON values"),
        (request(b",".join([message] * (MOST_MESSAGES + 1))), 413, "100,001 messages"),
        (request(b"[" * 500_000), 400, "nested too deeply"),
        (request(b" " * (64 << 20)), 413, "max_body_mb"),
    ]:
        reply = proxy.post(body, mode="budget")
        assert (reply.status, reply.forwarded) == (status, None)
        assert cause in reply.error["message"]
    assert proxy.post(request(message)).status == 200


def test_a_history_of_40_mb_is_shrunk_while_others_are_served(proxy):
    turn = [user(prose(35_000, 1)), assistant(prose(35_000, 2))]
    with ThreadPoolExecutor() as threads:
        giant = threads.submit(proxy.chat, [*turn * 90, user("And now?")], mode="window")
        served_meanwhile = 0
        while not giant.done():
            served_meanwhile += proxy.chat([user("Hi")], {"model": "echo"}).status == 200
    assert len(giant.result().response.request.content) > 40_000_000
    assert len(giant.result().forwarded) < 100_000
    assert served_meanwhile > 3


@pytest.mark.parametrize("mode", ["full", "agent"])
def test_any_nesting_is_served_or_refused(proxy, mode):
    for depth in (200, *range(900, 1001, 10), 1400, 20_000):
        nested = b"[" * depth + b"]" * depth
        call = (
            b'{"role":"assistant","tool_calls":[{"id":"1","function":{"arguments":%b}}]}' % nested
        )
        result = b'{"role":"tool","tool_call_id":"1","content":[{"x":%b}]}' % nested
        body = request(b'{"role":"user","content":"Go"},%b,%b' % (call, result))
        assert proxy.post(body, mode=mode).status in ((200,) if depth == 200 else (200, 400))


def test_headers_are_limited(proxy):
    assert proxy.chat([user("Hi")], headers={"cookie": "x" * 60_000}).status == 200
    with socket.create_connection(("127.0.0.1", proxy.port), 30) as client:
        with contextlib.suppress(ConnectionError):
            client.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"x" * 66_000)
        assert b"headers are over the limit" in client.recv(1000)
