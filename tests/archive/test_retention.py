import json
import random
import time

import pytest

from proxy.app.storage import Storage
from proxy.archive import erasing
from proxy.archive.filter import Filter
from proxy.archive.options import ArchiveOptions
from proxy.archive.retention import Pruned, prune
from proxy.core.errors import NotFound
from proxy.settings import Settings
from proxy.stores.reserve import set_aside
from tests.support.archive import archived, assert_sound, everything_in, records, storage_of
from tests.support.messages import small_talk, user
from tests.support.proxy import eventually, run

DAY = 86_400
SHARED = [f"A shared instruction, number {n}. " * 3 for n in range(20)]


def erase(database, wanted):
    with database.upkeep():
        count = erasing.erase(database, wanted)
        erasing.wipe(database)
        return count


def converse(storage, users, requests):
    """Users take turns at random, in conversations that all start alike."""
    chance, histories = random.Random(1), {}
    for number in range(requests):
        name = chance.choice(users)
        history = histories.setdefault(name, [])
        if chance.random() < 0.05:
            history.clear()
        history.append(f"{name} " * chance.randrange(1, 50) + str(number))
        archived(storage, SHARED + history, user=name)


def test_erasing_keeps_what_others_share(storage, monkeypatch):
    monkeypatch.setattr(erasing, "_ROUND", 25)
    monkeypatch.setattr(erasing, "_PER_TRANSACTION", 10)
    converse(storage, ["ann", "bob"], 120)
    of_ann = len(records(storage, user="ann"))
    assert erase(storage.database, Filter(user="ann")) == of_ann
    assert len(records(storage)) == 120 - of_ann
    assert_sound(storage)


def test_the_archive_is_sound_between_steps_whatever_comes_in_meanwhile(storage, monkeypatch):
    converse(storage, ["ann"], 40)
    newest = json.loads(storage.archive.prompt(records(storage)[-1]).received.data)

    def between_steps(_):
        assert_sound(storage)
        archived(storage, newest, user="bob")

    with monkeypatch.context() as patch:
        patch.setattr(erasing, "_PER_TRANSACTION", 10)
        patch.setattr(erasing.time, "sleep", between_steps)
        assert erasing.remove(storage.database, range(1, 41)) == 40
    assert [record.user for record in records(storage)] == ["bob"] * 4
    assert_sound(storage)


def test_erasing_leaves_no_trace_in_any_file(tmp_path):
    """With these numbers, SQLite's `secure_delete` alone leaves some."""
    users = [f"person-{letter}" for letter in "abcdefghijkl"]
    with Storage(Settings(data_dir=tmp_path)) as storage:
        converse(storage, users, 1500)
        for name in users:
            assert name.encode() in everything_in(tmp_path)
            erase(storage.database, Filter(user=name))
            assert name.encode() not in everything_in(tmp_path)


def test_text_expires_before_figures(storage):
    now = time.time()
    _, middle, new = (archived(storage, SHARED, created=now - age * DAY) for age in (400, 8, 1))
    assert prune(storage.database, ArchiveOptions()) == Pruned(0, 0)
    options = ArchiveOptions(keep_text={"days": 7}, keep_figures={"days": 365})
    assert prune(storage.database, options) == Pruned(records=1, texts=1)
    assert records(storage) == [middle, new]
    with pytest.raises(NotFound, match="but not its text"):
        storage.archive.prompt(middle)
    assert storage.archive.outcome(middle).answer == ""
    assert_sound(storage)


def test_a_size_limit_keeps_the_newest_that_fit(storage):
    for number in range(60):
        archived(storage, [random.Random(number).randbytes(25_000).hex()])
    everyone = records(storage)
    assert prune(storage.database, ArchiveOptions(keep_text={"mb": 1})) == Pruned(0, 40)
    with_text = [x.record for x in storage.archive.select(Filter()) if x.question]
    assert with_text == everyone[:39:-1]
    gone = prune(storage.database, ArchiveOptions(keep_figures={"mb": 0.001})).records
    assert 50 < gone < 60
    assert records(storage) == everyone[gone:]
    assert_sound(storage)


@pytest.mark.parametrize("rewrites", [True, False])
def test_the_disk_is_freed_whether_or_not_the_file_is_rewritten(tmp_path, monkeypatch, rewrites):
    monkeypatch.setattr(erasing, "_QUICK_TO_REWRITE", 2**30 * rewrites)
    with Storage(Settings(data_dir=tmp_path)) as storage:
        archived(storage, ["x" * 5_000_000])
        erase(storage.database, Filter())
        assert len(everything_in(tmp_path)) < 300_000
        assert bool(erasing.caveat(storage.database)) != rewrites


def test_a_large_database_has_a_reserve_for_deleting_on_a_full_disk(tmp_path):
    def has_reserve():
        set_aside(tmp_path / "ctxmode.db")
        return (tmp_path / "ctxmode.reserve").exists()

    with Storage(Settings(data_dir=tmp_path)) as storage:
        assert not has_reserve()
        archived(storage, ["x" * 20_000_000])
        assert has_reserve()
        with storage.database.upkeep():
            assert not (tmp_path / "ctxmode.reserve").exists()


def test_prune_deletes_nothing_unless_told(tmp_path):
    with Storage(Settings(data_dir=tmp_path)) as storage:
        archived(storage, ["x" * 2_000_000], created=1000.0)
    assert b"nothing was deleted" in run("prune", "--data-dir", tmp_path).stdout
    assert b"greater than 0" in run("prune", "--data-dir", tmp_path, "--text-days", "0").stderr
    done = json.loads(run("prune", "--data-dir", tmp_path, "--text-days", "7", "--json").stdout)
    assert (done["texts"], done["records"]) == (1, 0)
    assert done["bytes_after"] < done["bytes_before"] / 5


def test_a_server_prunes_by_itself_and_lets_requests_opt_out(start_proxy, upstream):
    proxy = start_proxy(config={"archive": {"allow_opt_out": True}})
    history = [user("The code is Tern-4471."), *small_talk(40)[1:], user("Tern-4471?")]
    reply = proxy.chat(history, mode="summary", budget=1000, archive="no-text")
    assert reply.status == 200 and upstream.side_calls
    proxy.configure({"archive": {"keep_figures": {"days": 1}}})
    with storage_of(proxy) as storage:
        old = archived(storage, ["Old"], created=1000.0)
        proxy.restart()
        eventually(lambda: "event='pruned' records=1" in proxy.log)
        kept = records(storage)
    assert old not in kept
    assert {(r.origin, r.state) for r in kept} == {("request", "complete"), ("summary", "complete")}
    database = b"".join(file.read_bytes() for file in proxy.data_dir.glob("ctxmode.db*"))
    assert b"Tern" not in database and b"Answer" not in database


@pytest.mark.parametrize(("value", "cause"), [("no-text", "allow_opt_out"), ("no", "expected")])
def test_an_opt_out_that_is_not_allowed_is_neither_sent_nor_kept(proxy, value, cause):
    reply = proxy.chat([user("Petrel-9902")], archive=value)
    assert (reply.status, reply.forwarded) == (400, None)
    assert cause in reply.error["message"]
    proxy.record(proxy.chat([user("A later request")]).id)
    assert b"Petrel-9902" not in everything_in(proxy.data_dir)
