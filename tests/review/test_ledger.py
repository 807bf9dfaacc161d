"""`stats`, `compare` and Prefix against the ledger of an upstream that caches."""

import json
import random
from dataclasses import dataclass

import pytest

from tests.support.dialects import PATHS, request_in
from tests.support.ledger import Ledger
from tests.support.messages import assistant, prose, system, user

CHATS, TURNS, BUDGET = 4, 16, 3500
CLIENTS = {
    "prefix": ("chat", None),
    "breakpoints": ("messages", {"type": "ephemeral"}),
    "an hour's breakpoints": ("messages", {"type": "ephemeral", "ttl": "1h"}),
    "no breakpoints": ("messages", None),
}


def close_to(amount):
    return pytest.approx(amount, rel=0.05)


def overlapping_chats(seed, dialect, marker):
    """The user and the body of each request. All chats open alike, and start one by one."""

    def marked(message):
        block = {"type": "text", "text": message["content"], "cache_control": marker}
        return {**message, "content": [block]} if marker else message

    dice = random.Random(seed)
    opening = [marked(system(prose(1100, seed))), user("Hi"), assistant("Hello!")]
    chats = [list(opening) for _ in range(CHATS)]
    for turn in range(TURNS + 3 * CHATS):
        for n, chat in enumerate(chats):
            if 0 <= turn - 3 * n < TURNS:
                question = user(prose(dice.randrange(20, 120), dice.random()))
                yield f"user-{n}", request_in(dialect, [*chat, marked(question)])
                chat += [question, assistant(prose(dice.randrange(80, 240), dice.random()))]


@dataclass
class Books:
    ids: list
    users: list
    real: Ledger
    untouched: Ledger
    """Of a provider that was sent every request as it came."""


def play(proxy, task, client, mode, seed=None):
    dialect, marker = CLIENTS[client]
    books = Books([], [], Ledger(), Ledger())
    proxy.upstream.respond = books.real.respond
    context = {"mode": mode, "task": task} | ({} if mode == "full" else {"budget": BUDGET})
    for who, body in overlapping_chats(seed or f"{client} {mode}", dialect, marker):
        books.untouched.enter(body)
        data = json.dumps(body).encode()
        reply = proxy.post(data, PATHS[dialect], user=who, session=who, key=f"sk-{task}", **context)
        books.ids.append(reply.id)
        books.users.append(who)
    return books


@pytest.mark.parametrize("mode", ["window", "budget", "lean"])
@pytest.mark.parametrize("client", CLIENTS)
def test_the_figures_agree_with_the_ledger(proxy, task, client, mode):
    books = play(proxy, task, client, mode)
    real, untouched = books.real.billed, books.untouched.billed

    stats = proxy.get("stats", task=task)
    total = stats["total"]
    assert total["billed_tokens"] == pytest.approx(sum(real), abs=1)
    assert total["untouched_billed_tokens"] == close_to(sum(untouched))
    price = 0.25e-6 if client == "prefix" else 3e-6
    assert total["saved"] == pytest.approx(total["saved_tokens"] * price, abs=price)
    own = [bill for who, bill in zip(books.users, untouched, strict=True) if who == "user-2"]
    alone = proxy.get("stats", task=task, session="user-2")["total"]
    assert alone["untouched_billed_tokens"] == close_to(sum(own))
    assert stats["by_session"]["user-2"]["saved"] == pytest.approx(alone["saved"])

    compared = proxy.get("compare", {"modes": ["full", mode], "limit": 20}, task=task)["modes"]
    assert compared["full"]["billed_tokens"] == close_to(sum(untouched[-20:]))
    assert compared[mode]["billed_tokens"] == close_to(sum(real[-20:]))

    caches = [proxy.get(f"requests/{id}/diff")["cache"] for id in books.ids[-12:]]
    read = [entry["read"] for entry in books.real.entries[-12:]]
    assert [cache["reported"] for cache in caches] == read
    assert sum(cache["expected"] for cache in caches) == close_to(sum(read))


@pytest.mark.parametrize("client", ["prefix", "breakpoints"])
def test_compare_foretells_the_bill_of_a_mode_that_has_not_run(proxy, task, client):
    play(proxy, task, client, "full", seed=client)
    asked = {"modes": ["window"], "budget": BUDGET, "limit": 30}
    foretold = proxy.get("compare", asked, task=task)["modes"]["window"]
    assert proxy.get("stats", task=task)["total"]["saved"] == 0
    books = play(proxy, f"{task}-again", client, "window", seed=client)
    assert foretold["billed_tokens"] == close_to(sum(books.real.billed[-30:]))


def test_a_search_chooses_among_the_bills_and_changes_none(proxy, task):
    books = play(proxy, task, "prefix", "window", seed="search")
    phrase = proxy.upstream.calls[-1].json["messages"][-1]["content"][:80]
    found = proxy.get("stats", task=task, search=phrase)["total"]
    assert found["requests"] == 1
    assert found["billed_tokens"] == round(books.real.billed[-1])
    assert found["untouched_billed_tokens"] == pytest.approx(books.untouched.billed[-1], abs=128)
