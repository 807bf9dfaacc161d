"""`stats`, `compare` and Prefix against the ledger of an upstream that caches."""

import json
import random
from dataclasses import dataclass
from itertools import product

import pytest

from tests.support.archive import storage_of
from tests.support.dialects import PATHS, blocks_of, request_in
from tests.support.ledger import Ledger
from tests.support.messages import assistant, calling, prose, result, system, user

BUDGET = 3500
CLIENTS = {
    "prefix": ("chat", None, {}),
    "breakpoints": ("messages", {"type": "ephemeral"}, {}),
    "an hour's breakpoints": ("messages", {"type": "ephemeral", "ttl": "1h"}, {}),
    "no breakpoints": ("messages", None, {}),
    "the provider's breakpoint": ("chat", None, {"model": "gpt-5.6"}),
}
PRICES = {"gpt-5-mini": 0.25e-6, "claude-sonnet-4-5": 3e-6, "gpt-5.6": 5e-6}


def close_to(amount):
    return pytest.approx(amount, rel=0.05)


def overlapping_chats(dice, chats=4, turns=16, lag=3):
    """The user and the messages of each request. All chats open alike, and start one by one."""
    opening = [system(prose(1100, dice.random())), user("Hi"), assistant("Hello!")]
    histories = [list(opening) for _ in range(chats)]
    for turn in range(turns + lag * chats):
        for n, history in enumerate(histories):
            if 0 <= turn - lag * n < turns:
                history.append(user(prose(dice.randrange(20, 120), dice.random())))
                yield f"user-{n}", list(history)
                history.append(assistant(prose(dice.randrange(80, 240), dice.random())))


def a_crowd(dice):
    return overlapping_chats(dice, chats=40, turns=12, lag=0)


def chats_with_a_clock(dice):
    for n, (who, (first, *others)) in enumerate(overlapping_chats(dice, chats=2)):
        yield who, [system(f"{first['content']} It is 09:{n:02}."), *others]


def chats_with_second_thoughts(dice):
    """Now and then, a person rewrites one of their last few questions."""
    history = [system(prose(300, dice.random()))]
    for turn in range(40):
        if turn % 6 == 5:
            del history[-2 * dice.randrange(1, 4) :]
        history.append(user(prose(60, dice.random())))
        yield "user-0", list(history)
        history.append(assistant(prose(150, dice.random())))


def an_agents_steps(dice):
    history = [system(prose(900, dice.random())), user("Tidy the garden's records.")]
    for step in range(30):
        yield "user-0", list(history)
        output = prose(dice.randrange(50, 500), dice.random())
        history += [calling((f"c{step}", "read", {"page": step})), result(f"c{step}", output)]


def a_batch(dice):
    instruction = prose(1200, dice.random())
    for _ in range(30):
        yield "user-0", [user(f"{instruction}\n\n{prose(400, dice.random())}")]


def body_of(messages, client):
    """A client that marks its prompt does so after the system prompt and at the end."""
    dialect, marker, fields = CLIENTS[client]
    body = request_in(dialect, messages, **fields)
    if marker:
        body["system"] = [{"type": "text", "text": body["system"], "cache_control": marker}]
        *blocks, last = blocks_of(body["messages"][-1])
        body["messages"][-1] = user([*blocks, last | {"cache_control": marker}])
    return body


@dataclass
class Books:
    ids: list
    users: list
    real: Ledger
    untouched: Ledger
    """Of a provider that was sent every request as it came."""


def play(proxy, task, client, mode, traffic=overlapping_chats):
    books = Books([], [], Ledger(), Ledger())
    proxy.upstream.respond = books.real.respond
    context = {"mode": mode, "task": task} | ({} if mode == "full" else {"budget": BUDGET})
    path = PATHS[CLIENTS[client][0]]
    for who, messages in traffic(random.Random(client)):
        books.untouched.enter(body := body_of(messages, client))
        data = json.dumps(body).encode()
        reply = proxy.post(data, path, user=who, session=who, key=f"sk-{task}", **context)
        books.ids.append(reply.id)
        books.users.append(who)
    return books


@pytest.mark.parametrize(
    ("client", "mode"),
    [*product(CLIENTS, ["budget"]), *product(["prefix", "breakpoints"], ["window", "lean"])],
)
def test_the_figures_agree_with_the_ledger(proxy, task, client, mode):
    books = play(proxy, task, client, mode)
    real, untouched = books.real.billed, books.untouched.billed

    stats = proxy.get("stats", task=task)
    total = stats["total"]
    assert total["billed_tokens"] == pytest.approx(sum(real), abs=1)
    assert total["untouched_billed_tokens"] == close_to(sum(untouched))
    price = PRICES[next(iter(stats["by_model"]))]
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
    # Prefix goes by two prompts, and now and then a third has left more in the cache.
    pairs = [(c["expected"], c["reported"]) for c in caches if "breakpoint" not in c["obstacle"]]
    assert len(pairs) >= 11
    assert sum(said for said, _ in pairs) == close_to(sum(read for _, read in pairs))


@pytest.mark.parametrize(
    ("traffic", "client", "mode"),
    [
        (a_crowd, "prefix", "window"),
        (chats_with_a_clock, "prefix", "window"),
        (chats_with_a_clock, "breakpoints", "window"),
        (chats_with_second_thoughts, "prefix", "budget"),
        (chats_with_second_thoughts, "breakpoints", "budget"),
        (an_agents_steps, "prefix", "agent"),
        (an_agents_steps, "breakpoints", "agent"),
        (a_batch, "prefix", "auto"),
    ],
)
def test_so_do_they_on_other_traffic(proxy, task, traffic, client, mode):
    books = play(proxy, task, client, mode, traffic)
    real, untouched = books.real.billed, books.untouched.billed
    total = proxy.get("stats", task=task)["total"]
    compared = proxy.get("compare", {"modes": ["full", mode], "limit": 20}, task=task)["modes"]
    assert total["untouched_billed_tokens"] == close_to(sum(untouched))
    assert compared["full"]["billed_tokens"] == close_to(sum(untouched[-20:]))
    assert compared[mode]["billed_tokens"] == close_to(sum(real[-20:]))


@pytest.mark.parametrize("client", ["prefix", "breakpoints"])
def test_so_do_those_of_records_from_before_footprints(proxy, task, client):
    books = play(proxy, task, client, "window")
    with storage_of(proxy) as storage, storage.database.writing() as connection:
        connection.execute("UPDATE records SET footprint = NULL WHERE task = ?", (task,))
    stats = proxy.get("stats", task=task)
    assert stats["total"]["untouched_billed_tokens"] == close_to(sum(books.untouched.billed))
    assert "earlier release" in stats["notes"][-1]
    compared = proxy.get("compare", {"modes": ["full"], "limit": 20}, task=task)["modes"]
    assert compared["full"]["billed_tokens"] == close_to(sum(books.untouched.billed[-20:]))


@pytest.mark.parametrize("client", ["prefix", "breakpoints"])
def test_compare_foretells_the_bill_of_a_mode_that_has_not_run(proxy, task, client):
    play(proxy, task, client, "full")
    asked = {"modes": ["window"], "budget": BUDGET, "limit": 30}
    foretold = proxy.get("compare", asked, task=task)["modes"]["window"]
    assert proxy.get("stats", task=task)["total"]["saved"] == 0
    books = play(proxy, f"{task}-again", client, "window")
    assert foretold["billed_tokens"] == close_to(sum(books.real.billed[-30:]))


def test_a_search_chooses_among_the_bills_and_changes_none(proxy, task):
    books = play(proxy, task, "prefix", "window")
    phrase = proxy.upstream.calls[-1].json["messages"][-1]["content"][:80]
    found = proxy.get("stats", task=task, search=phrase)["total"]
    assert found["requests"] == 1
    assert found["billed_tokens"] == round(books.real.billed[-1])
    assert found["untouched_billed_tokens"] == pytest.approx(books.untouched.billed[-1], abs=128)
