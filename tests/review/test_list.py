"""The list of requests, in real Chromium."""

import asyncio
import re
import threading
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from tests.review.story import STORY
from tests.support.archive import exchanged, storage_of
from tests.support.messages import user
from tests.support.proxy import eventually
from tests.support.upstream import completion

ROWS = ".requests tbody tr"
_COLOURED = """() => [...document.querySelectorAll("canvas")].some((canvas) => canvas.width > 200 &&
  canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .some((red, at, data) => at % 4 === 0 && data[at + 1] > red + 60))"""


def write(proxy, count, **fields):
    with storage_of(proxy) as storage:
        return [exchanged(storage, {"messages": [user("Hi")]}, **fields) for _ in range(count)]


def test_the_chart_is_drawn_after_every_change(visit, proxy, task):
    proxy.chat([user("First")], task=task)
    page = visit(f"/?task={task}")
    eventually(lambda: page.evaluate(_COLOURED))
    proxy.chat([user("Second")], task=task)
    expect(page.locator(".tile strong").first).to_have_text("2")
    assert page.evaluate(_COLOURED)
    page.locator("#theme").click()
    assert page.evaluate(_COLOURED)
    page.get_by_role("searchbox").fill("nowhere")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.get_by_role("searchbox").fill("first")
    expect(page.locator(".tile strong").first).to_have_text("1")
    eventually(lambda: page.evaluate(_COLOURED))


def test_one_slow_load_does_not_freeze_the_totals(visit, proxy, task):
    proxy.chat([user("First")], task=task)
    page = visit("/?task=none")
    page.route("**/admin/stats*", lambda route: (time.sleep(1.5), route.continue_()), times=1)
    page.evaluate(f"location.hash = '#/?task={task}'")
    expect(page.locator(".tile strong").first).to_have_text("1")
    proxy.chat([user("Second")], task=task)
    expect(page.locator(".tile strong").first).to_have_text("2")


def test_filters_are_in_the_address_and_on_screen(visit, proxy, task):
    write(proxy, 2, task=task, user="ann", session="s?1")
    write(proxy, 1, task=task, user="ann", warnings=["the question was shortened"])
    write(proxy, 4, task=task, user="bo")
    page = visit(f"/?task={task}")
    page.get_by_label("User").fill("ann")
    expect(page.locator(ROWS)).to_have_count(3)
    page.get_by_label("With a warning").check()
    expect(page.locator(ROWS)).to_contain_text(["1 warning"])
    page.go_back()
    page.get_by_role("link", name="s?1").first.click()
    page.get_by_label("Period").select_option("Last hour")
    assert re.search(r"since=\d{4}-\d\d-\d\dT[\d:]+Z", page.url)
    page.reload()
    expect(page.get_by_label("Session")).to_have_value("s?1")
    expect(page.locator(".chip")).to_contain_text([f"task {task}", "since"])
    expect(page.locator(ROWS)).to_have_count(2)
    page.get_by_role("link", name="Savings").click()
    expect(page.locator(".tile strong").first).to_have_text("2")
    page = visit(f"/?task={task}&mode=gone")
    expect(page.get_by_label("Mode")).to_have_value("gone")


def test_a_day_is_one_of_the_readers_time_zone(visit, proxy, task, blank):
    zone = {"timezoneId": "Asia/Shanghai"}
    blank.context.new_cdp_session(blank).send("Emulation.setTimezoneOverride", zone)
    midnight = datetime(2026, 3, 5, tzinfo=ZoneInfo("Asia/Shanghai"))
    for hours in (-0.1, 0.1, 23.9, 24):
        write(proxy, 1, task=task, created=(midnight + timedelta(hours=hours)).timestamp())
    page = visit(f"/?task={task}")
    page.get_by_label("Day (GMT+8)").fill("2026-03-05")
    expect(page.locator(f"{ROWS} .time")).to_contain_text(["23:54", "00:06"])
    expect(page.locator(ROWS)).to_have_count(2)
    expect(page.get_by_role("columnheader", name="Time (GMT+8)")).to_be_visible()
    assert "since=2026-03-04T16:00:00Z" in page.url
    page.reload()
    expect(page.get_by_label("Day (GMT+8)")).to_have_value("2026-03-05")


def test_live_rows_follow_their_records(visit, proxy, upstream, task):
    async def slow(call):
        await asyncio.to_thread(released.wait, 30)
        return completion("At last.")

    released, upstream.respond = threading.Event(), slow
    body = {"model": "gpt-5-mini", "messages": [user("Well?")]}
    options = {"json": body, "headers": {"x-context-task": task}}
    caller = threading.Thread(target=lambda: proxy.http.post("/v1/chat/completions", **options))
    caller.start()
    eventually(lambda: upstream.calls)
    write(proxy, 60, task=task, user=task)
    page = visit(f"/?task={task}")
    page.get_by_role("button", name="Show older").click()
    expect(page.locator(ROWS).last).to_contain_text("open")
    released.set()
    caller.join()
    expect(page.locator(ROWS).last).not_to_contain_text("open")
    proxy.command("forget", "--user", task, "--tenant", "t", "--yes")
    expect(page.locator(ROWS)).to_have_count(1)
    expect(page.locator(".tile strong").first).to_have_text("1")


def test_a_failed_search_shows_no_rows_and_is_tried_again(visit, proxy, task):
    for question in ("Apples", "Pears"):
        proxy.chat([user(question)], task=task)
    page = visit(f"/?task={task}")
    expect(page.locator(ROWS)).to_have_count(2)
    page.route("**/admin/requests?*", lambda route: route.fulfill(status=200, body="broken"))
    page.get_by_role("searchbox").fill("pears")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.locator(ROWS)).to_have_count(0)
    expect(page.locator(".live")).to_have_text("Reconnecting…")
    page.unroute("**/admin/requests?*")
    expect(page.locator(ROWS)).to_contain_text(["Pears"])
    expect(page.locator(ROWS)).to_have_count(1)
    expect(page.locator(".live")).to_have_text("Live")


def test_back_returns_to_the_same_place_whatever_has_come(visit, proxy, task):
    records = write(proxy, 130, task=task)
    page = visit(f"/?task={task}")
    for count in (100, 130):
        page.get_by_role("button", name="Show older").click()
        expect(page.locator(ROWS)).to_have_count(count)
    link = page.locator(f"[data-id='{records[15].id}'] a.opens")
    for back in (page.go_back, page.locator("a.back").click):
        link.scroll_into_view_if_needed()
        top = link.bounding_box()["y"]
        link.click()
        expect(page.locator("a.back")).to_be_visible()
        write(proxy, 60, task=task)
        back()
        expect(link).to_be_focused()
        expect(page.locator(".tile strong").first).not_to_have_text("…")
        assert abs(link.bounding_box()["y"] - top) < 3
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator(f"[data-id='{records[-1].id}']")).to_have_count(1)
    expect(link).to_have_count(0)


def test_nothing_is_cut_on_a_narrow_screen(visit, proxy, task, blank):
    name = "an-organisation/" + "a-very-long-name-" * 5
    reply = proxy.chat(STORY, {"model": name}, task=task, user=name, session=name, mode="lean")
    blank.set_viewport_size({"width": 360, "height": 700})
    cut = """() => [...document.querySelectorAll("td:not(.question), .tile *, .chip")]
      .filter((each) => each.scrollWidth > each.clientWidth + 1 && each.clientWidth).length"""
    for view in ("?", "conversations?", "savings?", f"conversations/{reply.id}?"):
        page = visit(f"/{view}task={task}")
        expect(page.locator("main")).to_contain_text(name)
        expect(page.locator("tbody tr").first).to_be_visible()
        assert page.locator("html").evaluate("page => page.scrollWidth") <= 360, view
        assert not page.evaluate(cut), view
