"""The archive grows by what is new in a request."""

import json
import secrets

from aiohttp import web

from tests.support.archive import storage_of
from tests.support.dialects import PATHS, request_in
from tests.support.messages import user
from tests.support.proxy import KEY


def test_tools_are_stored_once_whatever_changes_beside_them(start_proxy, upstream):
    proxy = start_proxy()
    tools = [
        {"type": "function", "name": f"t{n}", "description": secrets.token_hex(500)}
        for n in range(60)
    ]

    async def repeating_the_tools(call):
        return web.json_response({"id": secrets.token_hex(8), "output": [], "tools": tools})

    def send(number):
        body = request_in(
            "responses", [user("Hi")], metadata={"n": number}, tools=tools, seed=number
        )
        reply = proxy.post(json.dumps(body).encode(), PATHS["responses"], user="ann")
        return reply, body

    upstream.respond = repeating_the_tools
    with storage_of(proxy) as storage:
        proxy.record(send(0)[0].id)
        before = storage.database.size()
        *_, (reply, body) = map(send, range(1, 31))
        record = proxy.record(reply.id)
        assert storage.database.size() - before < 30 * 3000
        assert (record["sent"], record["response"]) == (body, reply.response.json())
        proxy.http.delete("/context/users/ann", headers={"authorization": f"Bearer {KEY}"})
        with storage.database.reading() as connection:
            assert not connection.execute("SELECT 1 FROM pieces").fetchall()
