"""The archive grows by what is new in a request."""

import json
import secrets

from aiohttp import web

from tests.support.archive import storage_of
from tests.support.dialects import PATHS, request_in
from tests.support.messages import small_talk, user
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


def test_the_words_section_is_stored_once_while_recall_changes(start_proxy):
    proxy, history = start_proxy(), small_talk(400, words=30)
    for number, message in enumerate(history[::2]):
        message["content"] = f"I keep {number} hens on plot {secrets.token_hex(8)}."

    def ask(number):
        reply = proxy.chat(
            [*history, user(f"Where are {number} hens?")], mode="budget", budget=9000
        )
        proxy.record(reply.id)
        return reply.sent

    assert len({ask(number)[-1]["content"].partition("</earlier>")[0] for number in range(10)}) > 5
    with storage_of(proxy) as storage, storage.database.reading() as connection:
        pieces = [bytes(data) for (data,) in connection.execute("SELECT data FROM pieces")]
    assert sum(b"<said>" in piece for piece in pieces) == 2, "in the prompt, and in the plan"


def test_a_turn_is_stored_whole_after_the_turn_before_it_was_erased(start_proxy):
    proxy, history = start_proxy(), small_talk(40)
    proxy.record(proxy.chat([*history, user("One")], user="ann").id)
    proxy.http.delete("/context/users/ann", headers={"authorization": f"Bearer {KEY}"})
    for question in ("Two", "Three"):
        reply = proxy.chat([*history, user(question)], user="bob")
        assert proxy.record(reply.id)["sent"]["messages"] == reply.sent
