import contextlib
import heapq
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from proxy.cli.options import Command, json_option, moment, user_id, with_settings
from proxy.cli.terminal import local_time, say, table, write_json

if TYPE_CHECKING:
    from proxy.app.storage import Storage
    from proxy.cache.entries import CachedAnswer, Entries
    from proxy.core.protocols import KeyValueStore
    from proxy.settings import Settings


@click.group("cache")
def command() -> None:
    """Look into the answers that the cache holds, or erase them."""


def _with_choice(function: Command) -> Command:
    """Add the options that pick entries. They reach `_chosen` as they are."""
    for option in (
        click.option("--until", type=moment, help="Stored before this age (2h, 7d) or date."),
        click.option("--search", help="With this text in the question."),
        click.option("--model", help="From this model."),
        click.option("--user", type=user_id, help="Stored for this user."),
        click.option("--tenant", help="Of this tenant, as `log --json` names them."),
    ):
        function = option(function)
    return function


@command.command()
@click.option("--since", type=moment, help="Count requests from this age (2h, 7d) or date on.")
@json_option
@with_settings()
def stats(settings: Settings, since: float | None, as_json: bool) -> None:
    """Count the entries, how archived requests fared, and how often learned answers were wrong."""
    from proxy.cache.learning.checks import Checks

    with _opened(settings) as (storage, entries), storage.database.reading() as connection:
        sizes = [len(entry.body) for _, entry in entries.walk()]
        checks = Checks(_store(storage, settings)).since(since or 0)
        rows = connection.execute(
            "SELECT cache, COUNT(*), SUM(tokens_received) FROM records"
            " WHERE cache IS NOT NULL AND created >= ? GROUP BY cache ORDER BY cache",
            (since or 0,),
        ).fetchall()
    hits = sum(count for outcome, count, _ in rows if outcome.startswith("hit"))
    requests = sum(count for _, count, _ in rows)
    failures = [check.failed for check in checks if check.was_trusted]
    learned = {
        "checked": len(failures),
        "failed": sum(failures),
        "error_rate": sum(failures) / len(failures) if failures else None,
        "accepted_error_rate": settings.cache.accepted_error_rate,
        "held_back": len(checks) - len(failures),
        "held_back_failed": sum(check.failed for check in checks) - sum(failures),
    }
    if as_json:
        figures = {"entries": len(sizes), "answer_bytes": sum(sizes), "requests": requests}
        outcomes = {name: {"requests": n, "input_tokens": int(tokens)} for name, n, tokens in rows}
        write_json({**figures, "hits": hits, "outcomes": outcomes, "learned": learned})
        return
    say(f"{_count(len(sizes))}, with {sum(sizes) / 2**20:.1f} MB of answers.")
    if not requests:
        say("No archived request has used the cache. Name it in the mode: X-Context-Mode: cache")
        return
    say(f"It answered {hits:,} of {requests:,} requests ({hits / requests:.0%}).")
    say(f"{_checked(learned)}\n")
    table(("outcome", "requests", "input tokens"), ((name, n, int(t)) for name, n, t in rows))


@command.command("list")
@_with_choice
@click.option("-n", "--limit", type=click.IntRange(0), default=20, help="How many; 0 for all.")
@json_option
@with_settings()
def list_entries(settings: Settings, limit: int, as_json: bool, **choice: Any) -> None:
    """List entries, newest first. `ctxmode show ID` gives an entry's request and answer."""
    with _opened(settings) as (_, entries):
        rows = (_row(entry) for _, entry in _chosen(entries, **choice))
        newest = heapq.nlargest(limit or 2**31, rows, key=lambda row: row["created"])
    if as_json:
        write_json(newest)
    elif not newest:
        say(f"No matching entries in {settings.data_dir}.")
    else:
        table(
            ("id", "stored", "user", "model", "question"),
            (
                (r["id"], local_time(r["created"]), r["user"], r["model"][:30], r["question"][:80])
                for r in newest
            ),
        )


@command.command()
@click.argument("ids", nargs=-1)
@_with_choice
@json_option
@with_settings()
def purge(settings: Settings, ids: tuple[str, ...], as_json: bool, **choice: Any) -> None:
    """Erase the entries with these IDS, those that the options pick, or with neither, all.

    What the cache learned from them goes too.
    """
    with _opened(settings) as (_, entries):
        found = {key: e.id for key, e in _chosen(entries, **choice) if not ids or e.id in ids}
        if unknown := set(ids) - set(found.values()):
            raise click.ClickException(f"No entry has the id {min(unknown)!r}. Nothing was erased.")
        entries.erase(found, settings.cache.lifetime)
    if as_json:
        write_json({"erased": len(found)})
    else:
        say(f"Erased {_count(len(found))}.")


@contextlib.contextmanager
def _opened(settings: Settings) -> Iterator[tuple[Storage, Entries]]:
    from proxy.app.storage import Storage
    from proxy.cache.entries import Entries

    with Storage(settings) as storage:
        yield storage, Entries(_store(storage, settings))


def _store(storage: Storage, settings: Settings) -> KeyValueStore:
    from proxy.cache.options import STORE

    return storage.disposable(STORE, settings.cache.size_limit)


def _checked(learned: dict[str, Any]) -> str:
    hits = (
        "{failed:,} of {checked:,} learned hits that were checked differed from a fresh answer:"
        " an error rate of {error_rate:.1%}, where {accepted_error_rate:.1%} is accepted."
        if learned["checked"]
        else "No learned hit has been checked yet."
    )
    held = "\nOf {held_back:,} learned answers held back as unsafe, {held_back_failed:,} differed."
    return (hits + held if learned["held_back"] else hits).format(**learned)


def _chosen(
    entries: Entries, until: float | None, search: str | None, **equal: str | None
) -> Iterator[tuple[str, CachedAnswer]]:
    for key, entry in entries.walk():
        if (
            all(value is None or getattr(entry, name) == value for name, value in equal.items())
            and (until is None or entry.created < until)
            and (search or "").casefold() in entry.question.casefold()
        ):
            yield key, entry


def _row(entry: CachedAnswer) -> dict[str, Any]:
    names = ("id", "created", "tenant", "user", "model", "mode", "question")
    return {name: getattr(entry, name) for name in names} | {"answer_bytes": len(entry.body)}


def _count(entries: int) -> str:
    return "1 entry" if entries == 1 else f"{entries:,} entries"
