"""What an answered request has to store is stored when the database returns, or its record says."""

import contextlib
import sqlite3
import threading

import pytest

from proxy.core.errors import StoreUnavailable
from proxy.stores import deadline
from proxy.stores.backlog import Backlog
from tests.support.messages import user, whole_text
from tests.support.upstream import completion

KEPT = {"modes": {"kept": {"extends": "budget", "retention": "persistent"}}}
SAID = [user("Remember that I am allergic to nuts.")]


def open_database(proxy):
    file = proxy.data_dir / "ctxmode.db"
    return contextlib.closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False))


def assert_stored(proxy, upstream, answered):
    upstream.respond = upstream.numbered
    assert "Noted." in whole_text(
        proxy.chat([user("Well?")], mode="kept", user="a", session="s").sent
    )
    assert "nuts" in whole_text(proxy.chat([user("A snack?")], mode="budget", user="a").sent)
    assert proxy.record(answered.id)["state"] == "complete"


def test_an_answer_does_not_wait_for_a_lock(start_proxy, upstream):
    proxy = start_proxy(config=KEPT)
    with open_database(proxy) as other:

        async def locks(call):
            other.execute("BEGIN EXCLUSIVE")
            return completion("Noted.")

        upstream.respond = locks
        answered = proxy.chat(SAID, mode="kept", user="a", session="s")
        assert answered.status == 200 and other.in_transaction
    assert_stored(proxy, upstream, answered)


def test_a_fact_and_a_turn_outlast_postgresql(start_proxy, upstream, cluster, postgres):
    proxy = start_proxy(config=KEPT | cluster)
    with contextlib.ExitStack() as outage:

        async def stops(call):
            outage.enter_context(postgres.stopped())
            return completion("Noted.")

        upstream.respond = stops
        answered = proxy.chat(SAID, mode="kept", user="a", session="s")
    assert_stored(proxy, upstream, answered)


def test_a_record_says_what_could_not_be_stored(start_proxy):
    proxy = start_proxy()
    with open_database(proxy) as other:
        other.execute(
            "CREATE TRIGGER no BEFORE INSERT ON memories BEGIN SELECT RAISE(ABORT, 'no'); END"
        )
    reply = proxy.chat(SAID, mode="budget", user="a")
    record = proxy.record(reply.id)
    assert (reply.status, record["state"]) == (200, "unsaved")
    assert record["warnings"] == [
        "the database did not take what the user asked to have kept or forgotten"
    ]


async def test_one_owners_writes_keep_their_order_through_an_outage():
    backlog, written, failures = Backlog(), [], [StoreUnavailable("away")]

    def first():
        if failures:
            raise failures.pop()
        written.append("first")

    backlog.add("ann", first)
    backlog.add("ann", lambda: written.append("second"))
    backlog.add("bob", lambda: written.append("other"))
    await backlog.caught_up("ann")
    assert written == ["other", "first", "second"]


async def test_a_read_gives_up_at_the_deadline(monkeypatch):
    monkeypatch.setattr(deadline, "DEADLINE", 0.05)
    frozen = threading.Event()
    with pytest.raises(StoreUnavailable, match="no answer"):
        await deadline.in_time(frozen.wait)
    frozen.set()
