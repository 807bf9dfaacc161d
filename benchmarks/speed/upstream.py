"""A model server that answers at once, or streams 200 chunks. Its argument is the port."""

import asyncio
import json
import sys

from aiohttp import web

from proxy.core.answer import Usage
from proxy.dialects.registry import DIALECTS

ANSWERS = {
    f"/v1/{dialect.path}": dialect.write_response("gpt-5-mini", "Very well.", Usage(0, 3))
    for dialect in DIALECTS.values()
}


def chunk(delta, finish=None):
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-5-mini"}
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({**head, 'choices': [choice]})}\n\n".encode()


async def answer(request):
    body = await request.read()
    if len(body) > 4000 or not json.loads(body).get("stream"):
        return web.Response(body=ANSWERS[request.path], content_type="application/json")
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await stream.prepare(request)
    # LiteLLM ends a stream whose chunks are all the same.
    for number in range(200):
        await stream.write(chunk({"content": f"word{number % 7} "}))
        await asyncio.sleep(0.0005)
    await stream.write(chunk({}, "stop") + b"data: [DONE]\n\n")
    return stream


async def health(request):
    return web.Response(text="ok")


if __name__ == "__main__":
    app = web.Application(client_max_size=1 << 28)
    app.add_routes([web.get("/healthz", health), *(web.post(path, answer) for path in ANSWERS)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
