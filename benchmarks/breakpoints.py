"""The bill where a provider caches only at breakpoints, and the planning time of each dialect."""

import gzip
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import click

from proxy.cli.terminal import say, table
from proxy.core.errors import CannotFit
from proxy.core.model import Breakpoint, Model
from proxy.core.protocols import Dialect
from proxy.dialects.registry import CHAT, DIALECTS
from proxy.engine.limits import limits_for
from proxy.engine.planner import make_plan
from proxy.engine.scene import Scene
from proxy.modes.catalog import Catalog
from proxy.modes.mode import Mode
from proxy.text.tokens import O200K
from tests.support.dialects import request_in

READ, WRITE, SHORTEST = 0.1, 1.25, 1024
MODEL = Model("any", O200K, 1_000_000, translated=True)
Messages = list[dict[str, Any]]


class Provider:
    """Writes a prefix only at a breakpoint, and reads one only at or shortly before one."""

    def __init__(self, field: Breakpoint) -> None:
        self.field, self.billed = field, 0.0
        self._cached: set[int] = set()
        self._look_back = 20 if field == "cache_control" else 0

    def take(self, data: bytes, marks_its_end: bool) -> None:
        request = CHAT.parse(data)
        prompt = CHAT.read(request, MODEL)
        meanings = [(each.role, each.parts, each.calls) for each in prompt.messages]
        prefixes = list(accumulate(meanings, lambda *pair: hash(pair), initial=0))
        marker = f'"{self.field}"'.encode()
        ends = [end for end, item in enumerate(request.items, 1) if marker in bytes(item)]
        looked_at = {at for end in ends for at in range(max(end - self._look_back, 0), end + 1)}
        if marks_its_end and "prompt_cache_options" not in request.fields:
            ends.append(len(prompt))
            looked_at.update(range(len(prompt) + 1))
        read = max(
            (prompt.offsets[at] for at in looked_at if prefixes[at] in self._cached), default=0
        )
        ends = [end for end in ends if prompt.offsets[end] >= SHORTEST]
        written = max([read, *(prompt.offsets[end] for end in ends)]) - read
        self._cached.update(prefixes[end] for end in ends)
        self.billed += prompt.tokens + read * (READ - 1) + written * (WRITE - 1)


def rewritten(dialect: Dialect, data: bytes, model: Model, mode: Mode, budget: int) -> bytes:
    request = dialect.parse(data)
    conversation = dialect.read(request, model)
    limits = limits_for(
        model, mode.shares.output, cap=mode.cap, budget=budget, conversation=conversation
    )
    scene = Scene(model, limits, mode.shares)
    plan = make_plan(conversation, mode.steps, scene)
    return dialect.render(request, plan, model).data if plan.changes_anything else data


def requests_of(messages: Messages, dialect: str = "chat") -> Iterator[bytes]:
    for end, message in enumerate(messages):
        if message["role"] == "assistant" and end:
            yield json.dumps(request_in(dialect, messages[:end])).encode()


def bills(conversations: list[Messages], field: Breakpoint, mode: Mode, budget: int) -> list[float]:
    """Untouched, rewritten with only the end marked, and rewritten with the proxy's breakpoints."""
    totals = [0.0] * 3
    for messages in conversations:
        untouched, end_only, placed = providers = [Provider(field) for _ in totals]
        for data in requests_of(messages):
            try:
                plain = rewritten(CHAT, data, MODEL, mode, budget)
            except CannotFit:
                continue
            marked = rewritten(CHAT, data, replace(MODEL, breakpoint=field), mode, budget)
            untouched.take(data, True)
            end_only.take(plain, True)
            placed.take(marked, field != "cache_control" or marked is data)
        totals = [total + each.billed for total, each in zip(totals, providers, strict=True)]
    return totals


def next_turn_ms(conversations: list[Messages], dialect: str, mode: Mode, budget: int) -> float:
    model = replace(MODEL, breakpoint="cache_control" if dialect == "messages" else None)
    times = []
    for messages in conversations:
        for data in list(requests_of(messages, dialect))[-20:]:
            started = time.process_time()
            rewritten(DIALECTS[dialect], data, model, mode, budget)
            times.append(time.process_time() - started)
    return 1000 * sorted(times)[len(times) // 2]


@click.command(help=f'{__doc__}\n\nFILE is gzipped JSON lines, each with chat "messages".')
@click.argument("file", type=click.Path(True, dir_okay=False, path_type=Path))
@click.option("--mode", "mode_name", default="budget")
@click.option("--budget", default=8000)
@click.option("--first", default=5, help="How many conversations to use.")
def main(file: Path, mode_name: str, budget: int, first: int) -> None:
    lines = gzip.decompress(file.read_bytes()).splitlines()[:first]
    conversations = [json.loads(line)["messages"] for line in lines]
    mode, rows = Catalog().modes[mode_name], []
    fields: tuple[Breakpoint, ...] = ("cache_control", "prompt_cache_breakpoint")
    for field in fields:
        untouched, *others = bills(conversations, field, mode, budget)
        rows.append((field, *(f"{bill / untouched:.2f}x" for bill in others)))
    say(f"Billed input against the untouched history (reads {READ}, writes {WRITE}):")
    table(("Marker", "Only the end marked", "ctxmode's breakpoints"), rows)
    say("Median CPU to parse, plan and render the next turn:")
    for name in DIALECTS:
        say(f"  {name:10}{next_turn_ms(conversations, name, mode, budget):.2f} ms")


if __name__ == "__main__":
    main()
