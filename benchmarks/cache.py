"""Measures the cache: `pairs` for how often it is right, `lookup` for how quick it is."""

import asyncio
import gzip
import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click

from proxy.cache.answers import Answers
from proxy.cache.entries import CachedAnswer
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery
from proxy.cli.terminal import say, table
from proxy.core.body import digest
from proxy.core.scope import Scope
from proxy.retrieval.embeddings import static_vectors
from proxy.stores.disk import DiskStore

USUAL_THRESHOLD = 0.9
Pair = tuple[str, str, bool]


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
        labelled = _read(file)[half == "even" :: 2 if half else 1]
        served = asyncio.run(_served(labelled))
        cosines = (one @ other for one, other in (static_vectors(p[:2]) for p in labelled))
        usual = [cosine >= USUAL_THRESHOLD for cosine in cosines]
        rows.append((file.name, "ctxmode", *_rates(labelled, served)))
        rows.append((file.name, f"cosine >= {USUAL_THRESHOLD}", *_rates(labelled, usual)))
        for (first, second, same), hit in zip(labelled, served, strict=True):
            if show and hit and not same:
                say(f"wrong hit: {first} | {second}")
    table(("pairs", "method", "same pairs served", "different pairs served"), rows)


@main.command()
@click.option("--entries", type=click.IntRange(1), default=100_000, show_default=True)
def lookup(entries: int) -> None:
    """Time lookups among many entries of one scope."""
    table(("lookup", "found as", "median ms", "99th percentile"), asyncio.run(_timings(entries)))


async def _served(labelled: list[Pair]) -> list[bool]:
    served = []
    with _empty_cache() as answers:
        for number, (first, second, _) in enumerate(labelled):
            await _store(answers, _query(first, str(number)))
            served.append(await answers.find(_query(second, str(number))) is not None)
    return served


async def _timings(entries: int) -> list[tuple[str, str, float, float]]:
    stored = "How do I change the delivery address of order {}?"
    asked = {
        "the same words": stored,
        "in lower case": stored.lower(),
        "a rewording": "How can I modify the shipping address of order {}?",
        "a near miss": "How do I change the billing address of order {}?",
    }
    rows = []
    with _empty_cache() as answers:
        for number in range(entries):
            await _store(answers, _query(stored.format(number)))
        for name, template in asked.items():
            times, tiers = [], set()
            for step in range(1000):
                query, started = _query(template.format(step * 7919 % entries)), time.perf_counter()
                hit = await answers.find(query)
                times.append((time.perf_counter() - started) * 1000)
                tiers.add(hit.tier if hit else "miss")
            median, worst = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            rows.append((name, ", ".join(tiers), round(median, 2), round(worst, 2)))
    return rows


@contextmanager
def _empty_cache() -> Iterator[Answers]:
    options = CacheOptions()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(DiskStore(Path(folder), options.size_limit)) as store,
    ):
        yield Answers(store, options)


def _query(question: str, user: str = "") -> CacheQuery:
    request = digest(question.encode(errors="replace"))
    return CacheQuery(Scope("benchmark", user), request, b"context", question, max_age=float("inf"))


async def _store(answers: Answers, query: CacheQuery) -> None:
    unused = dict.fromkeys(("id", "tenant", "user", "model", "mode"), "")
    entry = CachedAnswer(created=time.time(), question=query.question, body=b"a" * 1000, **unused)
    await answers.keep(query, entry, CacheOptions().lifetime)


def _read(file: Path) -> list[Pair]:
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    labelled = []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            row = json.loads(line) if line.strip() else None
        except ValueError:
            row = line
        match row:
            case {"a": str(first), "b": str(second), "same": True | False | 0 | 1 as same}:
                labelled.append((first, second, bool(same)))
            case None:
                pass
            case _:
                expected = '{"a": "...", "b": "...", "same": true}, in UTF-8'
                raise click.ClickException(f"{file}, line {number}: expected {expected}")
    return labelled


def _rates(labelled: list[Pair], served: list[bool]) -> list[str]:
    rates = []
    for label in (True, False):
        hits = [hit for (*_, same), hit in zip(labelled, served, strict=True) if same == label]
        rates.append(f"{sum(hits) / len(hits):.1%} ({sum(hits)} of {len(hits)})" if hits else "-")
    return rates


if __name__ == "__main__":
    main()
