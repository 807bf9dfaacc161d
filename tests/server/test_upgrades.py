"""A request that offers another protocol is served as plain HTTP/1.1."""

import asyncio
import contextlib
import inspect
import json
import socket
import subprocess
from pathlib import Path

import pytest
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from proxy.server.protocol import GONE, GuardedProtocol
from tests.support.messages import MODEL, user
from tests.support.services import program

CLIENTS = Path(__file__).with_name("clients")
H2C = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
SIZED = b"POST /sized?a=1 HTTP/1.1\r\nHost: a\r\n" + H2C + b"Content-Length: 5\r\n\r\nhello"
CHUNKED = b"POST /chunked HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n" + H2C
CHUNKED += b"\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n"
WEBSOCKET = b"GET /socket HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
LAST = b"POST /last HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 3\r\n\r\nbye"


class Line:
    """One connection to the protocol, with an application that notes what reaches it."""

    def __init__(self):
        self.seen = []

    async def application(self, scope, receive, send):
        body, message = b"", {"more_body": True}
        while message.get("more_body"):
            message = await receive()
            body += message.get("body", b"")
        assert GONE in scope["state"]
        self.seen.append((scope["path"], dict(scope["headers"]).get(b"upgrade"), body))
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    async def deliver(self, *packets):
        """Hand these over one by one, as a socket might not, and give all that is answered."""
        for packet in packets:
            self.protocol.data_received(packet)
            await asyncio.sleep(0)
        return await asyncio.wait_for(self.reader.read(), 20)


@contextlib.asynccontextmanager
async def connected():
    line, (ours, theirs) = Line(), socket.socketpair()
    config = uvicorn.Config(
        line.application, interface="asgi3", ws="none", log_config=None, proxy_headers=False
    )
    line.protocol = GuardedProtocol(config, ServerState(), {})
    await asyncio.get_running_loop().connect_accepted_socket(lambda: line.protocol, theirs)
    line.reader, line.writer = await asyncio.open_connection(sock=ours)
    with contextlib.closing(line.writer):
        yield line


async def test_bodies_and_later_requests_arrive_wherever_packets_end(caplog):
    data = SIZED + CHUNKED + WEBSOCKET + LAST
    splits = [(data[:at], data[at:]) for at in range(len(data))]
    for packets in (*splits, [bytes([byte]) for byte in data]):
        async with connected() as line:
            assert (await line.deliver(*packets)).count(b"HTTP/1.1 204") == 4
        assert line.seen == [
            ("/sized", b"h2c", b"hello"),
            ("/chunked", b"h2c", b"hello"),
            ("/socket", b"websocket", b""),
            ("/last", None, b"bye"),
        ]
    assert not caplog.records


async def test_an_offer_may_wait_for_leave_to_send_and_ask_to_close():
    head = b"POST / HTTP/1.1\r\nHost: a\r\nConnection: close, upgrade\r\nUpgrade: TLS/1.3\r\n"
    async with connected() as line:
        line.writer.write(head + b"Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
        assert b"100 Continue" in await line.reader.readline()
        assert b"204" in await line.deliver(b"hi")
    assert line.seen == [("/", b"TLS/1.3", b"hi")]


@pytest.mark.parametrize(
    "data",
    [
        b"CONNECT / HTTP/1.1\r\nHost: a\r\n\r\n",
        CHUNKED.replace(b"\r\n2\r\n", b"\r\nzz\r\n"),
        CHUNKED.replace(b"chunked\r\n", b"chunked\r\nContent-Length: 1\r\n"),
        SIZED.replace(b"AAMAAABk", b"A" * 70_000),
    ],
    ids=["tunnel", "bad chunk", "two lengths", "long head"],
)
async def test_a_faulty_offer_is_refused(data):
    async with connected() as line:
        assert (await line.deliver(data)).startswith(b"HTTP/1.1 400")


async def test_headers_that_follow_a_chunked_body_are_limited():
    start = CHUNKED.removesuffix(b"\r\n") + b"Checksum: "
    async with connected() as line:
        assert b"204" in await line.deliver(start, b"a" * 60_000, b"\r\n\r\n" + LAST)
    async with connected() as line:
        assert b"over the limit" in await line.deliver(start, *[b"a" * 10_000] * 8)


async def test_a_client_that_stalls_after_an_offer_is_dropped(monkeypatch):
    monkeypatch.setattr(GuardedProtocol, "patience", 0.05)
    async with connected() as line:
        assert await line.deliver(SIZED[:-1]) == b""


async def test_uvicorn_still_has_the_internals_that_the_protocol_uses():
    advice = "uvicorn has changed: bring proxy/server/protocol.py and upgrades.py in line with it"
    methods = {
        "_unset_keepalive_if_required": [],
        "on_headers_complete": [],
        "on_message_complete": [],
        "send_400_response": ["msg"],
    }
    for name, parameters in methods.items():
        assert hasattr(HttpToolsProtocol, name), f"{name} is gone. {advice}"
        found = list(inspect.signature(getattr(HttpToolsProtocol, name)).parameters)
        assert found == ["self", *parameters], f"{name} takes {found}. {advice}"
    async with connected() as line:
        line.protocol.on_message_begin()
        used = {"app_state", "flow", "headers", "logger", "loop", "parser", "pipeline", "url"}
        used.add("incomplete_size")
        assert used <= vars(line.protocol).keys(), advice
        assert {"read_paused", "resume_reading"} <= set(dir(line.protocol.flow)), advice
    # This method is replaced outright, so anything new in it would be skipped.
    replaced = set(HttpToolsProtocol.data_received.__code__.co_names)
    assert replaced <= {
        *("args", "cycle", "keep_alive", "memoryview"),
        *("_unset_keepalive_if_required", "parser", "feed_data", "httptools"),
        *("HttpParserError", "logger", "warning", "send_400_response"),
        *("HttpParserUpgrade", "_should_upgrade", "handle_websocket_upgrade"),
        *("_unsupported_upgrade_warning", "incomplete_size", "len", "MAX_INCOMPLETE_SIZE"),
    }, advice


@pytest.mark.parametrize(("runner", "source"), [("java", "Post.java"), ("node", "post.mjs")])
def test_stock_clients_get_through(proxy, upstream, runner, source):
    body = json.dumps({"model": MODEL, "messages": [user("Hello. " * 30_000)]}).encode()
    command = [program(runner), CLIENTS / source, f"{proxy.url}/v1/chat/completions"]
    done = subprocess.run(command, input=body, capture_output=True, env={}, timeout=120)
    assert done.stdout.split() == [b"200"] * 3, done.stderr.decode()
    assert [call.body for call in upstream.calls] == [body] * 3
    assert "upgrade" not in {name.lower() for name in upstream.calls[0].headers}
    assert "Unsupported upgrade" not in proxy.log
