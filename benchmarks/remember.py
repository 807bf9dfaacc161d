"""What `remember` adds to a turn as a user's past grows: python -m benchmarks.remember [TOKENS...]

The past is generated, with words as unevenly frequent as in real text. Times are of the whole
request through a real server to a scripted upstream, so they include holding the new turn.
"""

import itertools
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from proxy.app.storage import Storage
from proxy.core.scope import Scope
from proxy.settings import Settings
from proxy.sources.memory.past.store import PastStore
from proxy.sources.memory.past.turns import Turn
from tests.support.messages import user
from tests.support.proxy import KEY, Proxy
from tests.support.upstream import Upstream

_REQUESTS = 60
_TURNS = 6
_random = random.Random(0)
_SYLLABLES = [first + second for first in "bdfgklmnprstv" for second in "aeiou"]
_WORDS = ["".join(_random.choices(_SYLLABLES, k=3)) for _ in range(30_000)]
_ODDS = list(itertools.accumulate(1 / (rank + 20) for rank in range(len(_WORDS))))


def sentences(count: int) -> str:
    made = (_random.choices(_WORDS, cum_weights=_ODDS, k=6) for _ in range(count))
    return " ".join("The {} {} is in a {} of {} and the {} {}.".format(*words) for words in made)


def fill(past: PastStore, scope: Scope, tokens: int) -> list[str]:
    """Hold conversations of this many tokens in all, and give what the user said."""
    said: list[str] = []
    while tokens > 0:
        turns = [
            Turn(f"{n}", f"{n}", f"{n - 1}", "", sentences(3), sentences(22))
            for n in range(len(said), len(said) + _TURNS)
        ]
        past.hold(scope, turns)
        said += [turn.said for turn in turns]
        tokens -= sum(turn.size for turn in turns)
    return said


def measure(proxy: Proxy, mode: str, name: str, said: list[str]) -> tuple[float, float]:
    """The median milliseconds, and how often the sentence that was asked about is sent."""
    times, found = [], 0
    for told in _random.choices(said, k=_REQUESTS):
        sentence = told.partition(".")[0]
        question = user(f"What did I say about {' '.join(sentence.split()[1:9])}?")
        started = time.perf_counter()
        reply = proxy.chat([question], mode=mode, user=name)
        times.append((time.perf_counter() - started) * 1000)
        found += sentence in reply.sent[-1]["content"]
    return statistics.median(times), found / _REQUESTS


def main(sizes: list[int]) -> None:
    upstream = Upstream()
    with tempfile.TemporaryDirectory() as folder:
        proxy = Proxy(upstream, Path(folder))
        try:
            with Storage(Settings(data_dir=proxy.data_dir, api_key=KEY)) as storage:
                past, tenant = PastStore(storage.database), storage.tenant()
                pasts = {size: fill(past, Scope(tenant, f"{size}"), size) for size in sizes}
                print(f"database: {storage.database.size() / 2**20:.0f} MB")
            for size, said in pasts.items():
                plain, _ = measure(proxy, "auto", f"{size}", said)
                taken, found = measure(proxy, "auto, remember", f"{size}", said)
                print(f"{size:,} tokens: {taken:.0f} ms, {plain:.0f} without; found {found:.0%}")
        finally:
            proxy.stop()
    upstream.stop()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100_000, 10_000_000])
