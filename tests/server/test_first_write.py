"""A response's head goes out with its body, but never waits for one that is slow to come."""

import asyncio
import threading

from tests.support.messages import MODEL, user
from tests.support.proxy import KEY
from tests.support.upstream import DONE, chunk, streaming


def test_the_head_arrives_while_the_model_is_still_thinking(proxy, upstream):
    has_head = threading.Event()

    async def thinking(call):
        stream = await streaming(call)
        was_in_time = await asyncio.to_thread(has_head.wait, 20)
        await stream.write(chunk("in time" if was_in_time else "late", "stop") + DONE)
        return stream

    upstream.respond = thinking
    body = {"model": MODEL, "messages": [user("Hi")], "stream": True}
    headers = {"authorization": f"Bearer {KEY}"}
    with proxy.http.stream("POST", "/v1/chat/completions", json=body, headers=headers) as response:
        has_head.set()
        assert b"in time" in response.read()
