"""Measures the cache: `pairs` and `stream` for how often it is right, `lookup` for how quickly."""

import asyncio
import gc
import gzip
import itertools
import math
import random
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
import msgspec

from proxy.cache.answers import Answers
from proxy.cache.entries import CachedAnswer
from proxy.cache.learning.suggestions import Learning, Suggestion
from proxy.cache.matching.changing import changes_with_time, tells_the_present
from proxy.cache.matching.normalise import LONGEST_QUESTION
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery, Hit
from proxy.cli.terminal import say, table
from proxy.core.body import digest
from proxy.core.scope import Scope
from proxy.retrieval.embeddings import static_vectors
from proxy.stores.disk import DiskStore

USUAL_THRESHOLD = 0.9
_MATTERS = (
    "change renew print share export hide rename restore sign archive",
    "monthly personal business travel medical rental school family digital joint",
    "invoice contract ticket report budget licence receipt schedule profile policy calendar"
    " voucher survey permit payslip",
)
_OPENINGS = (
    "How do I", "I need to", "Help me", "I want to", "Where do I", "Steps to", "I am trying to",
    "Explain how to", "Show me how to", "I would like to",
)  # fmt: skip
_ENDINGS = ("online", "in the app", "by phone", "quickly", "on a laptop", "myself", "for free")


class Pair(msgspec.Struct):
    a: str
    b: str
    same: bool


class Asked(msgspec.Struct):
    question: str
    answer: str
    """Empty if the model gave none that could be stored."""
    intent: str | int


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(True, dir_okay=False))
@click.option("--half", type=click.Choice(["odd", "even"]), help="Use only these pairs of a file.")
@click.option("--show", is_flag=True, help="Print each wrong hit.")
def pairs(files: tuple[str, ...], half: str | None, show: bool) -> None:
    """Store each pair's first question and ask its second.

    FILES are JSON lines, gzipped or not: {"a": "...", "b": "...", "same": true}
    """
    rows = []
    for file in map(Path, files):
        labelled = _read(file, Pair)[half == "even" :: 2 if half else 1]
        served = asyncio.run(_served(labelled))
        cosines = (one @ other for one, other in (static_vectors([p.a, p.b]) for p in labelled))
        usual = [cosine >= USUAL_THRESHOLD for cosine in cosines]
        rows.append((file.name, "ctxmode", *_rates(labelled, served)))
        rows.append((file.name, f"cosine >= {USUAL_THRESHOLD}", *_rates(labelled, usual)))
        for pair, hit in zip(labelled, served, strict=True):
            if show and hit and not pair.same:
                say(f"wrong hit: {pair.a} | {pair.b}")
    table(("pairs", "method", "same pairs served", "different pairs served"), rows)


@main.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(True, dir_okay=False))
@click.option("--show", is_flag=True, help="Print each wrong hit.")
def stream(files: tuple[str, ...], show: bool) -> None:
    """Ask questions in turn, and store the answer to each miss.

    FILES are JSON lines, gzipped or not: {"question": "...", "answer": "...", "intent": "..."}
    """
    rows = []
    for file in map(Path, files):
        asked = _read(file, Asked)
        hits, wrong = asyncio.run(_hits(asked)), []
        for row, hit in zip(asked, hits, strict=True):
            if hit:
                wrong.append(hit.entry.id != str(row.intent))
                if show and wrong[-1]:
                    say(f"wrong hit: {hit.entry.question} | {row.question}")
        served = [hit is not None for hit in hits]
        last = served[len(served) - len(served) // 5 :]
        rows.append((file.name, _share(served), _share(last), _share(wrong)))
    table(("stream", "served", "of the last fifth", "hits with another intent's answer"), rows)


@main.command()
@click.option("--entries", type=click.IntRange(2, 105_000), default=100_000, show_default=True)
def lookup(entries: int) -> None:
    """Time lookups among many entries of one scope."""
    table(
        ("lookup", "found as", "median CPU ms", "99th percentile"), asyncio.run(_timings(entries))
    )


class _Cache:
    """The cache with its default settings, and no proxy around it."""

    def __init__(self, store: DiskStore, options: CacheOptions) -> None:
        self._answers, self._learning = Answers(store, options), Learning(store, options)
        self._lifetime = options.lifetime

    async def find(self, query: CacheQuery) -> tuple[Hit | None, Suggestion | None]:
        """A hit, or else the learned answer that a fresh one is to check."""
        if query.is_changing:
            return None, None
        if hit := await self._answers.find(query):
            return hit, None
        found = await asyncio.to_thread(self._learning.suggest, query)
        is_served = found and found.is_trusted and not self._learning.is_check_due()
        return (found.hit, None) if found and is_served else (None, found)

    async def keep(
        self, query: CacheQuery, answer: str, label: str = "", checked: Suggestion | None = None
    ) -> None:
        if query.is_changing or tells_the_present(answer):
            return
        unused = dict.fromkeys(("tenant", "user", "model", "mode"), "")
        entry = CachedAnswer(
            id=label, created=time.time(), question=query.question, body=b"a" * 1000, **unused
        )
        await self._answers.keep(query, entry, self._lifetime)
        if self._learning.applies_to(query):
            comparison = self._learning.compare(query, answer, checked)
            if checked:
                self._learning.settle(query, checked, comparison)
            self._learning.remember(query, label, comparison)


async def _served(labelled: list[Pair]) -> list[bool]:
    served = []
    with _empty_cache() as cache:
        for number, pair in enumerate(labelled):
            await cache.keep(_query(pair.a, str(number)), "")
            hit, _ = await cache.find(_query(pair.b, str(number)))
            served.append(hit is not None)
    return served


async def _hits(asked: list[Asked]) -> list[Hit | None]:
    hits = []
    with _empty_cache() as cache:
        for row in asked:
            hit, checked = await cache.find(query := _query(row.question))
            hits.append(hit)
            if not hit and row.answer:
                await cache.keep(query, row.answer, str(row.intent), checked)
    return hits


async def _timings(entries: int) -> list[tuple[str, str, float, float]]:
    """Common words fill every bucket that they name, and each matter has many wordings."""
    matters = [" ".join(words) for words in itertools.product(*map(str.split, _MATTERS))]
    wordings = list(itertools.product(_OPENINGS, _ENDINGS))
    stored = [(wording, matter) for matter in matters for wording in wordings][:entries]
    random.Random(0).shuffle(stored)
    asked: dict[str, Callable[[str, str, str], str]] = {
        "the same words": lambda *parts: " ".join(parts),
        "in upper case": lambda *parts: " ".join(parts).upper(),
        "a new wording": lambda _, matter, ending: f"I need help, how to {matter} {ending}",
        "a new word": lambda opening, matter, ending: f"{opening} {matter} abroad {ending}",
    }
    rows = []
    with _empty_cache() as cache:
        for (opening, ending), matter in stored:
            answer = f"Thanks for asking. To {matter}, open the menu and follow the steps there."
            await cache.keep(_query(f"{opening} {matter} {ending}"), answer)
        # As the server does, once it has started.
        gc.freeze()
        for name, worded in asked.items():
            times, tiers = [], Counter[str]()
            for (opening, ending), matter in stored[-1000:]:
                query, started = _query(worded(opening, matter, ending)), time.process_time()
                hit, _ = await cache.find(query)
                times.append((time.process_time() - started) * 1000)
                tiers[hit.tier if hit else "miss"] += 1
            median, worst = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            found = ", ".join(f"{count} {tier}" for tier, count in tiers.most_common())
            rows.append((name, found, round(median, 2), round(worst, 2)))
    return rows


@contextmanager
def _empty_cache() -> Iterator[_Cache]:
    options = CacheOptions()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(DiskStore(Path(folder), options.size_limit)) as store,
    ):
        yield _Cache(store, options)


def _query(question: str, user: str = "") -> CacheQuery:
    request, is_changing = digest(question.encode(errors="replace")), changes_with_time(question)
    context = b"context" if len(question) <= LONGEST_QUESTION else None
    return CacheQuery(Scope("benchmark", user), request, context, question, math.inf, is_changing)


def _read[Row: (Pair, Asked)](file: Path, kind: type[Row]) -> list[Row]:
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    rows = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            rows += [msgspec.json.decode(line, type=kind, strict=False)] if line.strip() else []
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise click.ClickException(f"{file}, line {number}: {error}") from None
    return rows


def _share(flags: list[bool]) -> str:
    return f"{sum(flags) / len(flags):.1%} ({sum(flags)} of {len(flags)})" if flags else "-"


def _rates(labelled: list[Pair], served: list[bool]) -> list[str]:
    outcomes = list(zip(labelled, served, strict=True))
    return [_share([hit for pair, hit in outcomes if pair.same == same]) for same in (True, False)]


if __name__ == "__main__":
    main()
