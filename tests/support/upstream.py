"""A model server on loopback that records what reaches it and answers as a test tells it to."""

import asyncio
import json
import threading
from dataclasses import dataclass

from aiohttp import web

from tests.support.messages import MODEL

USAGE = {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}
DONE = b"data: [DONE]\n\n"


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: bytes
    request: web.Request

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def purpose(self):
        return self.headers.get("x-context-purpose")


def completion(text, finish="stop", **message):
    reply = {"role": "assistant", "content": text, **message}
    choice = {"index": 0, "message": reply, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": MODEL}
    return web.json_response({**head, "choices": [choice], "usage": USAGE})


def chunk(text=None, finish=None, **delta):
    delta = delta if text is None else {"content": text, **delta}
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
    return f"data: {json.dumps({**head, 'choices': [choice]}, ensure_ascii=False)}\n\n".encode()


async def streaming(call, *chunks):
    """Open a stream and write the chunks. More can be written to what it returns."""
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await stream.prepare(call.request)
    for each in chunks:
        await stream.write(each)
    return stream


class Upstream:
    """Set `respond` to an async function from a `Call` to an aiohttp response."""

    def __init__(self):
        self.reset()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(self._start())

    def reset(self):
        self.calls = []
        """Chat requests and all else that a caller sent."""
        self.side_calls = []
        """Those that the proxy made for itself."""
        self.respond = self.numbered
        self.probes = []
        """Those that asked for the window, or which origins may call."""
        self.cors = {}
        """The headers that answer a question about origins."""
        self.pages = {}
        """The JSON that answers such a call, by path."""

    async def numbered(self, call):
        text = f"Answer {len(self.calls)}."
        if b'"stream": true' in call.body or b'"stream":true' in call.body:
            return await streaming(call, chunk(text, role="assistant"), chunk(finish="stop"), DONE)
        return completion(text)

    def stop(self):
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        app = web.Application(client_max_size=1 << 30)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        call = Call(request.method, request.raw_path, headers, await request.read(), request)
        if call.purpose in ("discovery", "cors"):
            self.probes.append(call)
            page = self.pages.get(call.path)
            if call.method == "OPTIONS":
                return web.Response(status=204, headers=self.cors)
            page = page() if callable(page) else page
            return web.json_response(page, status=404 if page is None else 200)
        (self.side_calls if call.purpose else self.calls).append(call)
        return await self.respond(call)
