"""The web page, in real Chromium."""

import asyncio
import re
import subprocess
import threading

from playwright.sync_api import expect

from tests.review.story import FACT, FACT_POSITION, STORY, reading_model
from tests.support.messages import assistant, small_talk, user
from tests.support.proxy import environment, eventually
from tests.support.upstream import completion

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><b id=own>'


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def test_an_empty_archive_says_so_until_a_request_comes(blank, start_proxy):
    proxy = start_proxy()
    blank.goto(re.search(r"http\S+#link=\w+", proxy.log)[0])
    expect(blank.get_by_text("No requests yet")).to_be_visible()
    proxy.chat([user("刚到的问题")])
    expect(blank.locator(".requests")).to_contain_text("刚到的问题")
    expect(blank.locator("canvas")).to_be_visible()


def test_the_empty_pages_command_works_as_it_is_shown(blank, start_proxy, tmp_path):
    proxy = start_proxy()
    blank.goto(re.search(r"http\S+#link=\w+", proxy.log)[0])
    command = blank.locator("pre", has_text="--data-dir").inner_text()
    variables = environment(PATH="/usr/bin:/bin")
    subprocess.run(command, shell=True, cwd=tmp_path, env=variables, check=True)
    expect(blank.locator(".requests")).to_contain_text("echo")


def test_the_keyboard_searches_opens_asks_and_returns(visit, proxy, task):
    proxy.chat(STORY, mode="lean", task=task)
    proxy.chat([user("Something else")], task=task)
    page = visit(f"/?task={task}")
    rows = page.locator(".requests tbody tr")
    expect(rows).to_have_count(2)
    page.keyboard.type(f"/{FACT}")
    expect(rows).to_have_count(1)
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".run[data-tone=dropped]")).to_contain_text("only the current turn")
    page.keyboard.type(f"/{FACT}\n")
    expect(page.locator(".why")).to_contain_text("The model did not see it")
    page.get_by_role("button", name=f"message {FACT_POSITION}").click()
    expect(page.locator(".message:focus")).to_contain_text(FACT)
    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value(FACT)
    expect(page.locator(".requests a.opens")).to_be_focused()


def test_why_shows_each_place_with_its_fate(visit, proxy):
    page = visit(f"/requests/{proxy.chat(STORY, mode='lean').id}")
    page.get_by_role("searchbox").fill("spare locker")
    page.keyboard.press("Enter")
    expect(page.locator(".why h2")).to_have_text("The model saw these words only in the question")
    expect(page.locator(".why .badge")).to_have_text(["left out", "sent"])


def test_markup_stays_text_in_every_view(visit, proxy, upstream, task):
    async def quote(call):
        return completion(MARKUP)

    def holds_text(part):
        expect(part).to_contain_text(MARKUP)
        assert page.locator("main img, main script, #own").count() == 0 and page.title() != "1"

    upstream.respond = quote
    fields, first = {"model": MARKUP}, [user(MARKUP)]
    proxy.chat(first, fields, task=task, user=MARKUP)
    proxy.chat([*first, assistant(MARKUP), user(MARKUP)], fields, task=task, user=MARKUP)
    page = visit(f"/savings?task={task}")
    holds_text(page.locator("main"))
    page = visit(f"/conversations?task={task}")
    holds_text(page.locator(".conversations"))
    page.locator("a.opens").click()
    holds_text(page.locator(".turns"))
    page = visit(f"/?task={task}")
    holds_text(page.locator(".requests"))
    page.locator(".requests a.opens").first.click()
    holds_text(page.locator("h1"))
    for name in ("Messages", "Prompt", "Answer", "Prefix", "Replay"):
        holds_text(tab(page, name))
    page.get_by_role("searchbox").fill(MARKUP)
    page.keyboard.press("Enter")
    holds_text(page.locator(".why"))


def test_a_replay_stands_beside_the_original(visit, proxy, upstream):
    upstream.respond = reading_model
    page = visit(f"/requests/{proxy.chat(STORY, mode='lean').id}")
    tab(page, "Replay").get_by_label("Mode").select_option("budget")
    page.get_by_label("Budget").fill("1k")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".now")).to_contain_text("nothing was sent")
    assert len(upstream.calls) == 1
    page.get_by_role("button", name="Send").click()
    expect(page.locator(".answer")).to_have_text(["I cannot tell.", f"It reads {FACT}."])
    page.get_by_text("Open its record").click()
    expect(page.locator(".run[data-tone=recalled] mark", has_text=FACT)).to_be_visible()
    expect(page.locator(".bar [data-tone=recall]")).to_be_visible()


def test_an_open_request_offers_its_outcome_when_it_ends(visit, proxy, upstream, task):
    async def slow(call):
        await asyncio.to_thread(released.wait, 20)
        return completion("At last.")

    released, upstream.respond = threading.Event(), slow
    caller = threading.Thread(target=lambda: proxy.chat([user("Well?")], task=task))
    caller.start()
    eventually(lambda: upstream.calls)
    page = visit(f"/?task={task}")
    page.get_by_text("Well?").click()
    expect(tab(page, "Answer")).to_contain_text("not come yet")
    released.set()
    caller.join()
    page.get_by_role("button", name="Show its outcome").click()
    expect(page.get_by_text("Provider:")).to_be_visible()
    expect(tab(page, "Answer")).to_contain_text("At last.")


def test_a_huge_request_is_folded_and_never_widens_the_page(visit, proxy):
    long = "字" * 3000 + "middle" + "x" * 3000
    page = visit(f"/requests/{proxy.chat([*small_talk(1000, 5), user(long)]).id}")
    expect(page.locator(".message")).to_have_count(6)
    page.get_by_role("button", name="more character").click()
    expect(page.locator(".message").last).to_contain_text("middle")
    page.get_by_role("button", name="1,995 more").click()
    expect(page.locator(".message")).to_have_count(106)
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.locator("html").evaluate("page => page.scrollWidth") <= 380


def test_a_request_says_why_auto_left_it_alone(visit, proxy):
    page = visit(f"/requests/{proxy.chat([user('Hello.')], mode='auto').id}")
    expect(page.get_by_text("The history is left alone")).to_be_visible()


def test_savings_compares_modes_in_either_theme(visit, proxy, task):
    proxy.chat(STORY, task=task)
    page = visit(f"/savings?task={task}")
    page.get_by_label("lean").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("row", name="lean")).to_be_visible()
    page.get_by_role("button", name="Dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
