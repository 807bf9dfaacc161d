"""Times the inspecting commands and the web page on a small archive and on a large one.

Every request goes to the built-in `echo` model. The page needs Chromium on PATH.
"""

import asyncio
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click
import msgspec
from playwright.sync_api import Page, sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent))

from proxy.app.wiring import App
from proxy.archive.preparing import prepare
from proxy.cli.reviewing import ShownNumber, in_app
from proxy.cli.terminal import table
from proxy.dialects.registry import CHAT
from proxy.exchange.relay import Discard
from proxy.exchange.stages import Inbound
from proxy.settings import Settings
from tests.support.browser import FLAGS
from tests.support.messages import small_talk, user
from tests.support.proxy import COMMAND, Proxy, environment
from tests.support.upstream import Upstream

SMALL = 1000
TURNS = 10
RUNS = 3
TOKEN = "benchmark-admin-token"
FACT = "Heron-8812"


async def fill(app: App, records: int) -> list[str]:
    """Chats of ten turns over 30 days, then two turns of one of 2,000 messages: their ids."""

    async def send(messages: list[object], mode: str, budget: str) -> str:
        data = msgspec.json.encode({"model": "echo", "messages": messages})
        headers = {"x-context-mode": mode, "x-context-budget": budget}
        return (await app.exchange.handle(Inbound(CHAT, data, headers, "t"), Discard())).id

    async def chat(seed: int) -> None:
        messages = small_talk(TURNS, 40, seed)
        mode, budget = random.Random(seed).choice([("full", ""), ("lean", ""), ("window", "500")])
        for end in range(1, len(messages), 2):
            await send(messages[:end], mode, budget)

    for start in range(0, records // TURNS, 50):
        await asyncio.gather(*map(chat, range(start, start + 50)))
    with app.storage.database.writing() as connection:
        spacing = 30 * 86_400 / records
        connection.execute(
            "UPDATE records SET created = created - (? - seq) * ?", (records, spacing)
        )
    long = small_talk(1000, 50, -1)
    long[10] = user(f"The label on the spare locker reads {FACT}.")
    asked = [long[:-1], [*long, user("What is on the spare locker?")]]
    ids = [await send(messages, "budget", "8k") for messages in asked]
    await asyncio.to_thread(prepare, app.storage.database)  # as a server does in a lull
    return ids


def best_time(work: Callable[[], object], before: Callable[[], object] = tuple) -> float:
    times = []
    for _ in range(RUNS):
        before()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def time_commands(folder: Path, before: str, last: str) -> Iterator[tuple[str, float]]:
    for line in (
        "log",
        "log --search absent",
        "log --by conversation",
        "stats",
        "compare",
        "compare -n 1",
        "replay --dry-run -n 1000",
        f"why LONG {FACT}",
        "diff LONG",
        "diff BEFORE LONG",
        "show LONG",
        "replay LONG --mode window --dry-run",
    ):
        words = line.replace("LONG", last).replace("BEFORE", before).split()
        command = [*COMMAND, *words, "--data-dir", str(folder)]
        run = partial(subprocess.run, command, capture_output=True, check=True, env=environment())
        yield line, best_time(run)


def time_page(page: Page, url: str, last: str) -> Iterator[tuple[str, float]]:
    def visit(address: str, shown: str) -> None:
        page.goto(f"{url}/ui/#{address}")
        wait_for(shown)

    def wait_for(selector: str) -> None:
        page.wait_for_function("(selector) => document.querySelector(selector)", arg=selector)

    def act(field: str, text: str, button: str, shown: str) -> None:
        if field:
            page.fill(field, text)
        page.locator(button).dispatch_event("click")
        wait_for(shown)

    def rest() -> None:
        page.goto("about:blank")
        time.sleep(1.5)

    visit("/", ".sign-in")
    act("[name=token]", TOKEN, ".sign-in button", "canvas")
    long = f"/requests/{last}"
    for name, address, shown in (
        ("list", "/", ".requests a.opens"),
        ("list with totals and chart", "/", ".tile span.small:not(:empty)"),
        ("search, first rows", "/?search=river", ".requests a.opens"),
        ("search with no match", "/?search=absent", ".empty"),
        ("conversations", "/conversations", "a.opens"),
        ("savings", "/savings", ".tile"),
        ("LONG", long, ".message"),
    ):
        yield f"page: {name}", best_time(partial(visit, address, shown), rest)

    def open_long(tab: str) -> None:
        rest()
        visit(long, ".message")
        page.get_by_role("tab", name=tab).click()

    def open_savings() -> None:
        rest()
        visit("/savings", ".tile")

    for name, before, action in (
        (
            "LONG, why",
            partial(open_long, "Answer"),
            (".why input", FACT, ".why button", ".finding"),
        ),
        ("LONG, prefix", partial(open_long, "Answer"), ("", "", "text=Prefix", ".message")),
        ("LONG, preview", partial(open_long, "Replay"), ("", "", "[value=preview]", ".now .run")),
        ("compare", open_savings, ("", "", "button.primary", "section table")),
    ):
        yield f"page: {name}", best_time(partial(act, *action), before)


@contextmanager
def served(folder: Path) -> Iterator[tuple[Page, str]]:
    upstream = Upstream()
    proxy = Proxy(upstream, folder, env={"CTXMODE_ADMIN_TOKEN": TOKEN})
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=FLAGS
            )
            yield browser.new_page(), proxy.url
    finally:
        proxy.stop()
        upstream.stop()


def measure(folder: Path, records: int) -> dict[str, float]:
    before, last = in_app(Settings(data_dir=folder / "data"), partial(fill, records=records))
    times = dict(time_commands(folder / "data", before, last))
    with served(folder) as (page, url):
        return times | dict(time_page(page, url, last))


@click.command(help=__doc__)
@click.option("--records", type=click.IntRange(SMALL), default=100_000, show_default=True)
def main(records: int) -> None:
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as two:
        small, large = measure(Path(one), SMALL), measure(Path(two), records)
    rows = [
        (name, *(ShownNumber(f"{value:.2f}") for value in (small[name], took, took / small[name])))
        for name, took in large.items()
    ]
    table((f"seconds, best of {RUNS}", f"{SMALL:,} records", f"{records:,}", "ratio"), rows)


if __name__ == "__main__":
    main()
