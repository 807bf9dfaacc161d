"""The application runs under any ASGI server or test client."""

import asyncio
import json

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from proxy.app.storage import Storage
from proxy.server.application import Application
from proxy.settings import Settings
from tests.support.messages import MODEL, user
from tests.support.upstream import chunk, streaming

HELLO = {"model": MODEL, "messages": [user("Hello")]}


@pytest.fixture
def application(upstream, tmp_path):
    return Application(Settings(data_dir=tmp_path, upstream=upstream.url))


def test_a_test_client_with_and_without_the_lifespan(application):
    with TestClient(application) as client:
        assert "Answer 1." in client.post("/v1/chat/completions", json=HELLO).text
    for number in (2, 3):
        assert (
            f"Answer {number}."
            in TestClient(application).post("/v1/chat/completions", json=HELLO).text
        )


async def test_mounted_in_another_application(application):
    site = FastAPI()
    site.mount("/llm", application)
    async with httpx.AsyncClient(
        transport=httpx.ASGITransport(site), base_url="http://site"
    ) as client:
        reply = await client.post("/llm/m/lean/v1/chat/completions", json=HELLO)
        assert reply.headers["x-context-mode"] == "lean"
        assert (await client.get("/llm/healthz")).status_code == 200


async def test_a_disconnect_in_asgis_own_words_stops_the_upstream(application, upstream, tmp_path):
    async def endless(call):
        await streaming(call, chunk("Half"))
        await asyncio.sleep(60)

    incoming = asyncio.Queue()
    incoming.put_nowait(
        {"type": "http.request", "body": json.dumps(HELLO | {"stream": True}).encode()}
    )

    async def send(message):
        if message.get("body"):
            incoming.put_nowait({"type": "http.disconnect"})

    upstream.respond = endless
    scope = {
        "type": "http",
        "http_version": "2",
        "method": "POST",
        "path": "/v1/chat/completions",
        "headers": [],
    }
    await asyncio.wait_for(application(scope, incoming.get, send), 30)
    with Storage(Settings(data_dir=tmp_path)) as storage:
        assert storage.archive.find("last").state == "abandoned"
