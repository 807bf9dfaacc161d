"""Each fault is caused for real, against the real server."""

import asyncio
import contextlib
import json
import os
import random
import resource
import shutil
import signal
import socket
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.archive import everything_in, records, storage_of
from tests.support.messages import MODEL, small_talk, user
from tests.support.proxy import eventually
from tests.support.upstream import DONE, chunk, streaming

PATH = "/v1/chat/completions"
STREAMED = {"model": MODEL, "stream": True, "messages": [user("Hi")]}


def state_of(proxy, record_id):
    with storage_of(proxy) as storage:
        return storage.archive.find(record_id).state


@contextlib.contextmanager
def held_stream(proxy):
    """A stream that has begun. Calling what this gives lets it end, and gives the rest of it."""
    release = threading.Event()

    async def respond(call):
        stream = await streaming(call, chunk("Half"))
        await asyncio.to_thread(release.wait, 60)
        await stream.write(chunk(finish="stop") + DONE)
        return stream

    def finish():
        release.set()
        return response.read()

    proxy.upstream.respond = respond
    try:
        with proxy.http.stream("POST", PATH, json=STREAMED) as response:
            proxy.upstream.respond = proxy.upstream.numbered
            yield response.headers["x-context-id"], finish
    finally:
        release.set()


def is_listening(proxy):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", proxy.port)) == 0


def test_kill_9_under_load_loses_nothing_and_open_records_say_so(start_proxy, upstream):
    proxy = start_proxy("--workers", "2")

    def flood(sender):
        with contextlib.suppress(httpx.TransportError):
            for number in range(500):
                proxy.chat([user(f"Request {sender}-{number}")])

    with held_stream(proxy) as (held, _), ThreadPoolExecutor(8) as senders:
        senders.map(flood, range(8))
        eventually(lambda: len(upstream.calls) > 200)
        proxy.stop(signal.SIGKILL)
    with storage_of(proxy) as storage:
        kept = {storage.archive.prompt(record).sent.data for record in records(storage)}
    assert {call.body for call in upstream.calls} <= kept
    proxy.start()
    assert proxy.chat([user("Back")]).status == 200
    eventually(lambda: state_of(proxy, held) == "interrupted")


def test_sigterm_lets_open_streams_finish(start_proxy):
    proxy = start_proxy()
    with held_stream(proxy) as (held, finish):
        proxy.process.terminate()
        eventually(lambda: not is_listening(proxy))
        assert finish().endswith(DONE)
    proxy.process.wait(30)
    assert state_of(proxy, held) == "complete"


def test_a_stream_that_outlasts_the_drain_is_cut_and_says_so(start_proxy):
    proxy = start_proxy(config={"drain_timeout": 1})
    with held_stream(proxy) as (held, finish):
        proxy.stop(signal.SIGTERM)
        with pytest.raises(httpx.RemoteProtocolError):
            finish()
    assert state_of(proxy, held) == "interrupted"
    assert "Traceback" not in proxy.log


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")
def test_a_full_disk_refuses_requests_until_there_is_room(start_proxy):
    proxy = start_proxy()

    def limit_files_to(size):
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with held_stream(proxy) as (held, finish):
        # The log and the caches cannot be written either.
        limit_files_to(1)
        refused = proxy.chat([user("No room")], mode="cache")
        assert (refused.status, refused.forwarded) == (503, None)
        assert "could not be archived" in refused.error["message"]
        assert proxy.http.get("/readyz").status_code == 503
        assert finish().endswith(DONE)
    time.sleep(0.2)  # long enough for its outcome to be tried in vain
    limit_files_to(resource.RLIM_INFINITY)
    assert proxy.chat([user("Room again")]).status == 200
    eventually(lambda: state_of(proxy, held) == "complete")


def test_a_locked_database_holds_requests_up_and_at_last_refuses_them(proxy):
    file = proxy.data_dir / "ctxmode.db"
    with ThreadPoolExecutor() as threads, contextlib.closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN IMMEDIATE")
        refused = proxy.chat([user("Locked for long")])
        assert (refused.status, refused.forwarded) == (503, None)
        assert "locked" in refused.error["message"]
        waiting = threads.submit(proxy.chat, [user("Locked for a moment")])
        assert proxy.http.get("/healthz").status_code == 200
        time.sleep(0.2)
        assert not waiting.done()
        other.rollback()
        assert waiting.result().status == 200


def test_corrupt_and_deleted_cache_folders_fail_no_request_and_mend(start_proxy):
    proxy = start_proxy()

    def is_cached():
        assert (
            proxy.chat([*small_talk(40), user("And?")], mode="summary", budget=1000).status == 200
        )
        reply = proxy.chat([user("What is the capital of France?")], mode="cache")
        assert reply.status == 200
        return reply.forwarded is None

    eventually(is_cached)
    proxy.stop(signal.SIGTERM)
    files = list(proxy.data_dir.glob("*/cache.db*"))
    for file in files:
        file.write_bytes(random.Random(1).randbytes(50_000))
    proxy.start()
    assert files and not is_cached()
    time.sleep(1)  # a store that failed is left alone for this long
    eventually(is_cached)
    assert b"France" in everything_in(proxy.data_dir / "answers")
    for folder in {file.parent for file in files}:
        shutil.rmtree(folder, ignore_errors=True)
    assert not is_cached()
    eventually(is_cached)


def test_stores_that_stop_and_return(start_proxy, upstream, cluster, postgres, redis):
    proxy = start_proxy(config=cluster)

    def readiness():
        return proxy.http.get("/readyz").json()["status"]

    def ask():
        return proxy.chat([user("What is the capital of France?")], mode="cache")

    with redis.stopped():
        assert [ask().status for _ in range(2)] == [200, 200]
        for _ in range(5):
            summarised = proxy.chat([*small_talk(40), user("And?")], mode="summary", budget=1000)
            assert summarised.status == 200 and "x-context-warning" not in summarised.headers
        paid_for = [call.body for call in upstream.side_calls]
        assert 0 < len(paid_for) == len(set(paid_for))
        assert readiness() == "degraded"
        forgetting = proxy.run("forget", "--user", "ann", "--yes")
        assert forgetting.returncode == 1 and b"Redis" in forgetting.stderr
    time.sleep(1)  # a store that failed is left alone for this long
    assert [ask().forwarded is None for _ in range(2)] == [False, True]

    os.kill(redis.process.pid, signal.SIGSTOP)
    try:
        assert ask().forwarded
    finally:
        os.kill(redis.process.pid, signal.SIGCONT)

    with held_stream(proxy) as (held, finish), postgres.stopped():
        refused = proxy.chat([user("Nowhere to keep it")])
        assert (refused.status, refused.forwarded) == (503, None)
        assert finish().endswith(DONE)
        eventually(lambda: readiness() == "unavailable")
    assert proxy.chat([user("Back")]).status == 200
    eventually(lambda: state_of(proxy, held) == "complete")
    assert "hunter2" not in proxy.log + refused.response.text


def test_stalled_peers_are_dropped_and_dripping_ones_are_not(start_proxy, upstream):
    proxy = start_proxy(config={"client_timeout": 1, "timeouts": {"silence": 1}})
    body = json.dumps(STREAMED).encode()
    head = f"POST {PATH} HTTP/1.1\r\nHost: proxy\r\nContent-Length: {len(body)}\r\n\r\n".encode()
    written = []

    async def respond(call):
        stream = await streaming(call)
        if b"Stall" in call.body:
            await asyncio.sleep(60)
        elif b"Drip" in call.body:
            for byte in chunk("Slow", finish="stop") + DONE:
                await stream.write(bytes([byte]))
                await asyncio.sleep(0.008)
        else:
            for _ in range(1000):
                await stream.write(chunk("x" * 100_000))
                written.append(100_000)
        return stream

    def connect(data):
        client = sockets.enter_context(socket.create_connection(("127.0.0.1", proxy.port), 30))
        client.sendall(data)
        return client

    upstream.respond = respond
    with contextlib.ExitStack() as sockets, ThreadPoolExecutor() as threads:
        silent = [connect(data) for data in (b"", head[:30], head + body[:10])]
        connect(head + body)  # and never read
        stalled, dripped = threads.map(
            lambda text: proxy.chat([user(text)], {"stream": True}), ("Stall", "Drip")
        )
        assert b"upstream_timeout" in stalled.response.content
        assert dripped.response.content.endswith(DONE)
        for client in silent:
            with contextlib.suppress(ConnectionResetError):
                assert client.recv(1) == b""
        with storage_of(proxy) as storage:
            ended = ["abandoned", "complete", "cut"]
            eventually(lambda: sorted(record.state for record in records(storage)) == ended)
    assert sum(written) < 50_000_000, "the upstream was not held back"
