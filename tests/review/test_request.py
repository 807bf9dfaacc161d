"""One request tells the truth, in the page and in `ctxmode show`."""

import asyncio
import json
import threading

import httpx
import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.review.story import FACT, STORY, reading_model
from tests.review.test_page import tab
from tests.support.archive import storage_of
from tests.support.dialects import CLAUDE, PATHS
from tests.support.ledger import Ledger
from tests.support.messages import MODEL, assistant, prose, system, user
from tests.support.proxy import eventually
from tests.support.upstream import chunk, completion, streaming

DOCUMENT = {"type": "text", "media_type": "text/plain", "data": "The lease ends in March."}
AGENT_STEP = {
    "model": CLAUDE,
    "max_tokens": 100,
    "tools": [{"name": "weather", "description": "Tells the forecast", "input_schema": {}}],
    "messages": [
        user([{"type": "document", "source": DOCUMENT}, {"type": "text", "text": "Move when?"}]),
        assistant(
            [
                {"type": "thinking", "thinking": "Rain would matter.", "signature": "c2ln"},
                {"type": "tool_use", "id": "t1", "name": "weather", "input": {"city": "Leeds"}},
            ]
        ),
        user([{"type": "tool_result", "tool_use_id": "t1", "content": "Dry."}]),
    ],
}


async def overloaded(call):
    return web.json_response({"error": {"message": "Too many requests."}}, status=429)


def test_the_prompt_has_its_tools_documents_and_thinking_and_a_raw_form(visit, proxy):
    data = json.dumps(AGENT_STEP | {"model": "echo"}, indent=3).encode()
    reply = proxy.post(data, PATHS["messages"])
    page = visit(f"/requests/{reply.id}")
    panel, printed = tab(page, "Prompt"), proxy.command("show", reply.id)
    for text in ("Tells the forecast", "lease ends", "Rain would", 'of weather({"city":"Leeds"})'):
        expect(panel).to_contain_text(text)
        assert text in printed
    panel.locator("summary").click()
    expect(panel.get_by_text("input_schema")).to_be_visible()
    panel.get_by_role("button", name="Raw", exact=True).click()
    expect(panel.locator("pre")).to_contain_text('"signature": "c2ln"')
    with page.expect_download() as download:
        panel.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == data


def test_a_failure_shows_its_status_and_is_no_answer(visit, proxy, upstream):
    upstream.respond = overloaded
    reply = proxy.chat([user("Hello")])
    page = visit(f"/requests/{reply.id}")
    expect(page.get_by_role("alert")).to_contain_text("status 429. Too many requests.")
    expect(tab(page, "Answer").locator(".answer")).to_have_count(0)
    assert "status 429: Too many requests." in proxy.command("show", reply.id)


def test_an_answer_at_its_length_limit_is_no_success(visit, proxy, upstream):
    async def rambling(call):
        return completion("And then", "length", reasoning_content="Where to start?")

    upstream.respond = rambling
    reply = proxy.chat([user("Hello")])
    page = visit(f"/requests/{reply.id}")
    expect(page.locator(".notice[data-tone=warning]")).to_contain_text("length limit")
    expect(tab(page, "Answer")).to_contain_text("Where to start?And then")
    assert "length limit" in proxy.command("show", reply.id)


def test_a_hang_up_is_no_error(visit, proxy, upstream):
    async def endless(call):
        await streaming(call, chunk("Once upon", role="assistant"))
        await asyncio.sleep(60)

    upstream.respond = endless
    body = {"model": MODEL, "messages": [user("A story")], "stream": True}
    with httpx.stream("POST", proxy.url + PATHS["chat"], json=body, trust_env=False) as response:
        next(response.iter_bytes())
    record = proxy.record(response.headers["x-context-id"])
    page = visit(f"/requests/{record['id']}")
    expect(page.locator(".notice[data-tone=plain]")).to_contain_text("The client hung up")
    expect(tab(page, "Answer")).to_have_text("Once upon")
    assert page.get_by_role("alert").count() == 0
    assert "Error" not in proxy.command("show", record["id"])


def test_a_cache_hit_shows_what_it_matched(visit, proxy, task):
    first = proxy.chat([user("What is the capital of Peru?")], mode="cache", user=task)
    hit = proxy.chat([user("what is the capital of peru")], mode="cache", user=task)
    assert f"{first.id}  What is the capital of Peru?" in proxy.command("show", hit.id)
    page = visit(f"/requests/{hit.id}")
    expect(page.locator(".hit")).to_contain_text("Answered from the cache")
    page.locator(".hit").get_by_role("link", name="capital of Peru?").click()
    expect(page.locator(".facts")).to_contain_text(first.id)


def test_a_record_without_text_shows_its_figures(visit, proxy):
    reply = proxy.chat(STORY, mode="lean", archive="no-text")
    received = f"{proxy.record(reply.id)['tokens_received']:,}"
    page = visit(f"/requests/{reply.id}")
    expect(page.locator(".tile").first).to_have_text(f"Tokens received{received}")
    expect(page.locator(".facts")).to_contain_text("Provider: 11 in, 3 out")
    assert f"{received} received" in proxy.command("show", reply.id)
    assert b"but not its text" in proxy.run("show", reply.id, "--raw").stderr


@pytest.mark.parametrize("mode", ["full", "auto"])
def test_an_assumed_window_is_called_so(visit, proxy, mode):
    page = visit(f"/requests/{proxy.chat([user('Hi')], {'model': 'own-7b'}, mode=mode).id}")
    expect(page.get_by_text("of 32,768 (an assumed window)")).to_be_visible()


def picture(name):
    return [user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{name}"}}])]


def schema(name):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": name}}}


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ((STORY, schema("cat")), (STORY, schema("dog")), "changed its output schema"),
        ((picture("AAAA"),), (picture("BBBB"),), "changed the image in message 1"),
    ],
)
def test_a_change_outside_the_text_breaks_the_prefix(proxy, first, second, reason):
    one, two = proxy.chat(*first), proxy.chat(*second)
    found = proxy.get(f"requests/{two.id}/diff", against=one.id)
    assert reason in found["reason"] and found["cache"]["expected"] == 0


def test_a_recount_does_not_break_the_prefix(proxy, upstream, task):
    upstream.respond = Ledger().respond
    opening, fields = [system(prose(1200)), user("Hi")], {"model": f"own-{task}"}
    turns = opening, [*opening, assistant("Hello"), user("Bye")]
    one, two = (proxy.chat(each, fields, mode="window").id for each in turns)
    assert proxy.record(one)["inputs"]["tokenizer"] != proxy.record(two)["inputs"]["tokenizer"]
    found = proxy.get(f"requests/{two}/diff")
    assert found["changed_at"] is None
    assert found["cache"]["expected"] == pytest.approx(found["cache"]["reported"], rel=0.07)


def test_prefix_heeds_the_providers_rules_and_takes_any_other_prompt(visit, proxy, task):
    def two_turns(words, fields):
        opening = [system(prose(words, task)), user(f"First of {words}")]
        turns = opening, [*opening, assistant("Hello"), user("Bye")]
        return [proxy.chat(each, fields, user=task).id for each in turns]

    def obstacle(ids):
        return json.loads(proxy.command("diff", *ids, "--json"))["cache"]["obstacle"]

    short, long = (two_turns(words, {"model": "gpt-5-nano"}) for words in (300, 1500))
    unmarked = two_turns(1600, {"model": CLAUDE})
    assert "under 1,024 tokens" in obstacle(short)
    assert "breakpoint" in obstacle(unmarked)
    assert "sent after" in obstacle(long[::-1])
    assert not obstacle(long)
    with storage_of(proxy) as storage, storage.database.writing() as connection:
        connection.execute("UPDATE records SET created = created - 2700 WHERE id = ?", long[:1])

    page = visit(f"/requests/{long[1]}")
    panel = tab(page, "Prefix")
    expect(panel.locator("h2")).to_have_text("The text held, but the cache did not")
    expect(panel).to_contain_text("45 minutes earlier, and its prefix has expired")
    panel.get_by_label("Compare with").select_option(short[0])
    expect(panel.locator("h2")).to_have_text("The prefix changed at message 1 of the prompt")
    panel.get_by_label("Id").fill(unmarked[0][:8])
    page.keyboard.press("Enter")
    expect(panel).to_contain_text(f"The model changed from {CLAUDE}")


def test_a_preview_never_hides_an_answer_that_was_paid_for(visit, proxy, upstream):
    async def slow(call):
        await asyncio.to_thread(released.wait, 20)
        return await reading_model(call)

    page = visit(f"/requests/{proxy.chat(STORY, mode='lean').id}")
    released, upstream.respond = threading.Event(), slow
    tab(page, "Replay").get_by_label("Mode").select_option("full")
    page.get_by_role("button", name="Send").click()
    eventually(lambda: len(upstream.calls) == 2)
    for _ in range(2):
        page.get_by_role("button", name="Preview").click()
        expect(page.locator(".now")).to_contain_text("nothing was sent")
        released.set()
        expect(page.locator(".now .answer")).to_have_text(f"It reads {FACT}.")
    expect(page.locator(".now h2")).to_have_text(["Preview", "Sent"])


def test_a_replay_names_its_budget_and_its_failure(visit, proxy, upstream):
    reply = proxy.chat(STORY, mode="window", budget=900)
    page = visit(f"/requests/{reply.id}")
    now = tab(page, "Replay").locator(".now")
    page.get_by_label("Mode").select_option("window")
    for budget, shown in (
        ("", "of 16,000 tokens (the mode's cap)"),
        ("8,000", "of 8,000 tokens (X-Context-Budget)"),
        ("lots", "budget: expected a positive number of tokens, such as 8000 or 8k, not 'lots'"),
    ):
        page.get_by_label("Budget").fill(budget)
        page.get_by_role("button", name="Preview").click()
        expect(now).to_contain_text(shown)
    upstream.respond = overloaded
    page.get_by_label("Budget").fill("")
    page.get_by_role("button", name="Send").click()
    expect(now.get_by_role("alert")).to_contain_text("status 429. Too many requests.")
    expect(now.locator(".answer")).to_have_count(0)
    assert b"!! The upstream answered with status 429" in proxy.run("replay", reply.id).stdout


def test_savings_lists_sessions_and_drops_a_comparison_when_the_filters_change(visit, proxy, task):
    proxy.chat(STORY, {"model": "own-7b"}, mode="lean", task=task, session="tuesday")
    saved = proxy.get("stats", task=task)["total"]["saved_tokens"]
    page = visit(f"/savings?task={task}")
    expect(page.get_by_role("row", name="tuesday")).to_contain_text(f"{saved:,}")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text("Names kept", exact=True)).to_be_visible()
    page.get_by_role("searchbox").fill("never said")
    expect(page.get_by_text("Nothing to count")).to_be_visible()
    expect(page.get_by_text("Names kept", exact=True)).to_have_count(0)
