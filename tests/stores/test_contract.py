"""What every backend must do alike."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from proxy.app.storage import Storage
from proxy.archive.interruptions import mark_interrupted
from proxy.archive.record import Outcome
from proxy.archive.writer import ArchiveWriter, PendingRecord
from proxy.core.errors import StoreUnavailable
from proxy.server.rates import Rates, TooManyRequests
from proxy.stores.database import Rejected
from tests.support.archive import archived, new_prompt, new_record, records
from tests.support.proxy import eventually


def together(count, work):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def sql(storage, statement, *values):
    with storage.database.writing() as connection:
        rows = connection.execute(statement, values)
        return rows.fetchall() if statement.startswith("SELECT") else rows.rowcount


def test_nodes_that_start_together_agree_on_schema_and_secret(settings):
    def secret(_):
        with Storage(settings) as storage:
            return storage.secret

    assert len(set(together(6, secret))) == 1


def test_values_come_back_as_they_went_in(storage):
    sql(storage, "CREATE TABLE t (n INTEGER, x REAL, s TEXT, b BLOB)")
    row = (2**62, 1798886400.123456, "你好 100% '?'", bytes(range(256)))
    sql(storage, "INSERT INTO t VALUES (?, ?, ?, ?)", *row)
    sql(storage, "INSERT INTO t VALUES (?, ?, ?, ?)", True, None, "Z\0", b"")
    assert sql(storage, "SELECT * FROM t WHERE s != '?' AND n > ?", 1) == [row]
    assert sql(storage, "SELECT n FROM t WHERE s LIKE ?", "z%") == [(1,)]
    [(total,)] = sql(storage, "SELECT SUM(n) FROM t")
    assert (total, type(total)) == (2**62 + 1, int)


def test_a_failed_transaction_leaves_nothing(storage):
    with pytest.raises(Rejected), storage.database.writing() as connection:
        for _ in range(2):
            connection.execute("INSERT INTO secrets VALUES ('twice', ?)", (b"",))
    assert sql(storage, "SELECT name FROM secrets") == []


def test_writers_take_turns(storage):
    sql(storage, "CREATE TABLE t (n INTEGER)")
    sql(storage, "INSERT INTO t VALUES (0)")

    def add_ten(_):
        for _ in range(10):
            with storage.database.writing() as connection:
                (number,) = connection.execute("SELECT n FROM t").fetchone()
                connection.execute("UPDATE t SET n = ?", (number + 1,))

    together(4, add_ten)
    assert sql(storage, "SELECT n FROM t") == [(40,)]


def test_upkeep_keeps_out_other_upkeep_but_no_writer(storage):
    entered = threading.Event()

    def enter():
        with storage.database.upkeep():
            entered.set()

    with storage.database.upkeep():
        threading.Thread(target=enter).start()
        archived(storage, ["Hello"])
        assert not entered.wait(0.1)
    assert entered.wait(10)


def test_records_are_found_by_id_filter_and_text(storage):
    texts = [f"Line {n} of a long talk about 茶" * 5 for n in range(40)]
    long = archived(storage, texts, mode="budget, cache", user="ann")
    short = archived(storage, ["Hello"])
    assert storage.archive.find(long.id[:9]) == long
    assert storage.archive.find("last") == short
    assert records(storage, mode="cache") == records(storage, search="line 7 OF") == [long]
    assert storage.archive.prompt(long).sent.data == new_prompt(texts).sent.data
    assert storage.archive.outcome(short).answer == "About Hello"


def test_only_a_record_that_fell_silent_is_marked_interrupted(storage):
    archived(storage, ["Dead"], state="open", created=1000.0)
    archived(storage, ["Running"], state="open")
    mark_interrupted(storage.database)
    assert [record.state for record in records(storage)] == ["interrupted", "open"]


async def test_a_running_request_shows_signs_of_life(storage):
    writer, entry = ArchiveWriter(storage.database), PendingRecord(new_record(created=1000.0), None)
    await writer.open(entry)
    eventually(lambda: records(storage)[0].total_ms)
    mark_interrupted(storage.database)
    writer.stop()
    assert records(storage)[0].state == "open"


async def test_one_entry_that_cannot_be_stored_takes_no_other_with_it(storage):
    writer = ArchiveWriter(storage.database)
    entries = [
        PendingRecord(new_record(user=name), new_prompt(["Hi"])) for name in ("a", "\ud83d", "c")
    ]
    with storage.database.writing():  # so that they wait, and share a commit
        opening = [writer.open(entry) for entry in entries]
    results = await asyncio.gather(*opening, return_exceptions=True)
    assert [isinstance(result, StoreUnavailable) for result in results] == [False, True, False]

    for entry, answer in zip(entries, ("Fine", "", "\ud83d"), strict=True):
        entry.record.state = "complete"
        writer.close(entry, Outcome(answer))
    await asyncio.to_thread(eventually, lambda: len(records(storage, state="complete")) == 2)
    writer.stop()
    assert [storage.archive.outcome(each).answer for each in records(storage)] == ["Fine", ""]


async def test_outcomes_are_stored_while_prompts_keep_coming(storage):
    writer, first = ArchiveWriter(storage.database), PendingRecord(new_record(), new_prompt(["Hi"]))
    await writer.open(first)
    first.record.state = "complete"
    writer.close(first, Outcome("Hello"))
    async with asyncio.timeout(30):
        while not records(storage, state="complete"):
            await writer.open(PendingRecord(new_record(), None))
    writer.stop()
    assert storage.archive.outcome(first.record).answer == "Hello"


async def test_stopping_stores_the_outcomes_that_are_not_yet_due(storage):
    writer, entry = ArchiveWriter(storage.database), PendingRecord(new_record(), new_prompt(["Hi"]))
    writer.open(entry)
    writer.close(entry, Outcome("Hello"))
    writer.stop()
    assert storage.archive.outcome(entry.record).answer == "Hello"


def test_key_value_basics(storage):
    store, other = storage.disposable("one"), storage.disposable("two")
    store.put_many({"a/[1]*": b"", "a/2": b"x" * 100_000, "b/你": b"\x80"})
    assert store.get_many(["a/[1]*", "none", "b/你"]) == [b"", None, b"\x80"]
    assert store.get("a/2") == b"x" * 100_000
    assert store.get_many([]) == []
    assert list(store.keys("a/[1]")) == ["a/[1]*"]
    assert other.get("a/2") is None
    store.delete("a/2")
    assert sorted(store.keys()) == ["a/[1]*", "b/你"]


def test_a_lock_goes_to_one_taker_and_expires(storage):
    store = storage.disposable("locks")
    assert sum(together(8, lambda _: store.add("lock", b"", 60))) == 1
    store.put("lock", b"", 0.05)
    eventually(lambda: store.add("lock", b""))


def test_forgetting_reaches_stores_that_this_process_never_opened(settings, storage):
    for name in ("answers", "summaries"):
        storage.disposable(name).put_many({"ann/1": b"secret", "bob/1": b"kept"})
    with Storage(settings) as other:
        assert other.forget_disposable("ann/") == 2
    assert storage.disposable("answers").get_many(["ann/1", "bob/1"]) == [None, b"kept"]


async def admitted(workers, attempts, limit):
    calls = [workers[n % len(workers)].spend("key", limit) for n in range(attempts)]
    results = await asyncio.gather(*calls, return_exceptions=True)
    assert all(result is None or isinstance(result, TooManyRequests) for result in results)
    return results.count(None)


@pytest.mark.parametrize("limit", [7, 1050])
async def test_workers_share_a_rate_limit(storage, limit):
    workers = [Rates(storage.disposable("server")) for _ in range(3)]
    assert await admitted(workers, 4 * limit, limit) == limit


async def test_a_rate_limit_starts_again_with_the_next_period(storage):
    workers = [Rates(storage.disposable("server"), period=0.2)]
    for _ in range(2):
        assert await admitted(workers, 1, 1) == 1
        await asyncio.sleep(0.25)
