"""A conversation's turns, cuts, cache misses and cost, held against the upstream's ledger."""

import json
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.support.ledger import Ledger
from tests.support.messages import assistant, prose, system, user

TURNS = 24


@pytest.fixture
def chats(proxy, upstream, task):
    """Two customers who open alike, in turn: the ledger, and the replies to each."""
    ledger = Ledger()
    upstream.respond = ledger.respond
    histories, replies = ([], []), ([], [])
    for turn in range(TURNS):
        for who, history in enumerate(histories):
            history.append(user(prose(300, f"{task} {who} {turn}") if turn else "Hi"))
            options = {"mode": "window", "budget": 4000, "task": task}
            replies[who].append(proxy.chat([system("Be brief."), *history], **options))
            history.append(assistant("Very well."))
    return ledger, replies


def test_turns_agree_with_what_the_upstream_got(proxy, chats, task):
    ledger, (replies, _) = chats
    told = proxy.get(f"conversations/{replies[5].id}")
    summary, turns, entries = told["summary"], told["turns"], ledger.entries[::2]
    assert [turn["id"] for turn in turns[1:]] == [reply.id for reply in replies[1:]]
    cuts = [one.sent[1] != two.sent[1] for one, two in pairwise(replies)]
    assert [turn["cut_tokens"] > 0 for turn in turns[1:]] == cuts and summary["cuts"] > 1
    misses = [a["input"] >= 1024 and b["read"] < a["input"] / 2 for a, b in pairwise(entries)]
    assert [turn["is_cache_miss"] for turn in turns[1:]] == misses and any(misses)
    assert summary["billed_tokens"] == pytest.approx(sum(ledger.billed[::2]), abs=TURNS)
    stats = proxy.get("stats", conversation=replies[5].id)["total"]
    assert summary["cost"] == pytest.approx(stats["cost"]) and not summary["is_estimate"]

    first = proxy.get("conversations", task=task, limit=1)
    rest = proxy.get("conversations", task=task, after=first["next"])
    listed = first["conversations"] + rest["conversations"]
    assert [each["turns"] for each in listed] == [TURNS, TURNS] and rest["next"] is None
    assert listed[1]["id"] == summary["id"]


def test_the_page_leads_from_a_search_to_a_turn_and_back(visit, chats, task):
    _, (replies, _) = chats
    page = visit(f"/?task={task}")
    page.get_by_role("link", name="Conversations").click()
    expect(page.locator(".conversations tbody tr")).to_have_count(2)
    page.get_by_role("searchbox").fill(replies[3].id)
    expect(page.locator(".conversations tbody tr")).to_have_count(1)
    page.locator("a.opens").click()
    expect(page.locator(".turns tbody tr")).to_have_count(TURNS)
    expect(page.locator("canvas")).to_have_count(2)
    expect(page.get_by_role("heading", name="Cost over time")).to_be_visible()
    missed = page.locator("tr", has_text="cache miss").last
    expect(missed).to_contain_text("cut")
    missed.locator("a").click()
    expect(page.get_by_role("tab", name="Prefix")).to_be_visible()
    page.keyboard.press("Escape")
    expect(missed.locator("a")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value(replies[3].id)


def test_log_gives_a_line_to_each_session(proxy, task):
    for session, question in (("a", "One"), ("b", "Two"), ("a", "And three"), (None, "Four")):
        named = {"session": f"{task}-{session}"} if session else {}
        proxy.chat([user(question)], {"model": "echo"}, task=task, **named)
    listed = json.loads(proxy.command("log", "--by", "session", "--task", task, "--json"))
    found = [(each["session"], each["turns"], each["question"]) for each in listed]
    assert found == [(f"{task}-a", 2, "And three"), (f"{task}-b", 1, "Two")]
    shown = proxy.command("log", "--by", "conversation", "--task", task)
    assert "Four" in shown and f"{task}-a" in shown
    assert proxy.command("log", "--conversation", listed[0]["id"]).count("complete") == 2
