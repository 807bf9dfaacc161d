"""Sends many mixed requests to one worker, and watches its memory. Needs Linux.

Run it from the project's root: python -m benchmarks.soak
"""

import asyncio
import json
import random
import re
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aiohttp
import click
from aiohttp import web

from proxy.cli.terminal import say, table
from tests.support.archive import storage_of
from tests.support.messages import MODEL, assistant, calling, prose, result, user
from tests.support.proxy import Proxy
from tests.support.upstream import DONE, Call, Upstream, chunk, completion, streaming

CLIENTS = 16
STAGES = 10
MOST_MB = 400
MOST_GROWTH = 0.05
"""Over the last third of the run. Until then the bounded caches are still filling."""

Request = tuple[str, dict[str, Any], dict[str, str]]
"""A path, a body and `X-Context-*` headers."""


def fresh(chance: random.Random, words: int) -> str:
    """Text with names never seen before, so that no vocabulary or cache can stop growing."""
    return f"{prose(words, chance.random())} Order X{chance.getrandbits(40):x} 订单已确认。"


def conversations(chance: random.Random, mode: str) -> Iterator[Request]:
    while True:
        history, context = [], {"mode": mode, "budget": "3000", "user": f"u{chance.random()}"}
        for _ in range(chance.randint(5, 60)):
            history.append(user(fresh(chance, 30)))
            yield "chat/completions", {"messages": history}, context
            history.append(assistant(fresh(chance, 90)))


def tool_loops(chance: random.Random) -> Iterator[Request]:
    while True:
        history = [user(fresh(chance, 40))]
        for step in map(str, range(chance.randint(5, 40))):
            output = "\n".join(fresh(chance, 8) for _ in range(15))
            history += [calling((step, "read", {"file": step})), result(step, output)]
            yield "chat/completions", {"messages": history}, {"mode": "agent", "budget": "4000"}


def single_turns(chance: random.Random) -> Iterator[Request]:
    while True:
        asked = [user(fresh(chance, 12))]
        yield chance.choice(
            [
                ("chat/completions", {"messages": asked, "model": f"m{chance.random()}"}, {}),
                ("chat/completions", {"messages": asked, "stream": True}, {}),
                ("chat/completions", {"messages": asked}, {"mode": "cache"}),
                ("chat/completions", {"messages": [user("Hello")]}, {"mode": "cache"}),
                ("chat/completions", {"messages": asked}, {"mode": "anchor", "task": "book"}),
                ("chat/completions", {"messages": asked}, {"mode": f"no-{chance.random()}"}),
                ("chat/completions", {"messages": [user("Fail")]}, {}),
                ("chat/completions", {"messages": [user("Hang")], "stream": True}, {}),
                ("messages", {"messages": asked, "model": "echo", "max_tokens": 9}, {}),
                ("responses", {"input": asked, "model": "echo"}, {"mode": "window"}),
            ]
        )


async def respond(call: Call) -> web.StreamResponse:
    if b'"Fail"' in call.body:
        return web.json_response({"error": {"message": "Busy."}}, status=429)
    if b'"stream": true' not in call.body:
        return completion("Noted.")
    stream = await streaming(call, chunk("word ") * 5)
    if b'"Hang"' in call.body:
        await asyncio.sleep(30)
    await stream.write(chunk(finish="stop") + DONE)
    return stream


class Client:
    def __init__(self, number: int) -> None:
        self._chance = chance = random.Random(number)
        self._sources = [
            *(conversations(chance, mode) for mode in ("window", "budget", "summary", "deep")),
            tool_loops(chance),
            *[single_turns(chance)] * 5,
        ]

    async def send(self, session: aiohttp.ClientSession) -> int:
        path, body, context = next(self._chance.choice(self._sources))
        headers = {f"x-context-{name}": value for name, value in context.items()}
        data = json.dumps({"model": MODEL, **body}).encode()
        async with session.post(f"/v1/{path}", data=data, headers=headers) as response:
            await (response.content.readany() if b'"Hang"' in data else response.read())
            return response.status


def memory_mb(pid: int, field: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) >> 10


def open_files(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


async def soak(proxy: Proxy, requests: int, deadline: float) -> tuple[Counter[int], list[Any]]:
    statuses, stages, pid = Counter[int](), [], proxy.process.pid
    clients = [Client(number) for number in range(CLIENTS)]

    async def work(client: Client, turns: Iterator[int]) -> None:
        for _ in turns:
            if time.monotonic() > deadline:
                raise click.ClickException(f"Out of time after {statuses.total():,} requests.")
            statuses.update([await client.send(session)])
            proxy.upstream.calls.clear()
            proxy.upstream.side_calls.clear()
            proxy.upstream.probes.clear()

    async with aiohttp.ClientSession(
        proxy.url, headers={"authorization": "Bearer soak"}
    ) as session:
        for _ in range(STAGES):
            turns = iter(range(requests // STAGES))
            await asyncio.gather(*(work(client, turns) for client in clients))
            stages.append((statuses.total(), memory_mb(pid, "VmRSS"), open_files(pid)))
            say(f"{stages[-1][0]:,} requests, {stages[-1][1]} MB", err=True)
    return statuses, stages


@click.command(help=__doc__)
@click.option("--requests", default=100_000, show_default=True)
@click.option("--minutes", default=20, show_default=True, help="Give up after this long.")
def main(requests: int, minutes: int) -> None:
    upstream = Upstream()
    upstream.respond = respond
    with tempfile.TemporaryDirectory() as folder:
        # Small caches fill early, so that any later growth is a leak.
        proxy = Proxy(upstream, Path(folder), config={"working_memory": 0.25})
        try:
            statuses, stages = asyncio.run(soak(proxy, requests, time.monotonic() + 60 * minutes))
            peak = memory_mb(proxy.process.pid, "VmHWM")
        finally:
            proxy.stop(signal.SIGTERM)
        with storage_of(proxy) as storage, storage.database.reading() as connection:
            sql = "SELECT state, COUNT(*) FROM records WHERE origin = 'request' GROUP BY state"
            states = dict(connection.execute(sql).fetchall())
        errors = proxy.log.count("level='error'")

    table(("requests", "MB", "open files"), stages)
    growth = stages[-1][1] / stages[2 * STAGES // 3][1] - 1
    say(f"Peak {peak} MB, and {growth:+.1%} over the last third. {errors} errors in the log.")
    say(f"Statuses {dict(statuses)}\nRecords  {states}")
    is_all_archived = sum(states.values()) == statuses.total() - statuses[400]
    if peak >= MOST_MB or growth > MOST_GROWTH or errors or not is_all_archived:
        raise click.ClickException("The soak failed.")


if __name__ == "__main__":
    main()
