"""Callers whom a client tells apart share nothing, and one person is one user everywhere."""

import contextlib
import json
import secrets
import sqlite3

import pytest

from tests.support.dialects import PATHS, request_in
from tests.support.messages import user, whole_text
from tests.support.proxy import KEY

AUTH = {"authorization": f"Bearer {KEY}"}
KEPT = {"modes": {"kept": {"extends": "deep", "retention": "persistent"}}}


def prompt_of(proxy, text, user_header):
    headers = {"x-context-user": user_header}
    return whole_text(proxy.chat([user(text)], mode="budget", headers=headers).sent)


def test_a_name_is_one_user_in_either_encoding_and_no_other_name_is(proxy):
    prompt_of(proxy, "Remember that I take insulin.", "müller".encode("latin-1"))
    for other in ("möller".encode("latin-1"), "m\ufffdller".encode(), "müller\xa0".encode()):
        assert "insulin" not in prompt_of(proxy, "What do I take?", other)
    assert "insulin" in prompt_of(proxy, "What do I take?", "müller".encode())
    assert proxy.http.delete("/context/users/müller", headers=AUTH).json()["facts"] == 1


@pytest.mark.parametrize(
    "ids", [("a\ud83d", "a\ud83e"), (0, None), ("x" * 300, "x" * 301), ("a\0", "a")]
)
def test_odd_ids_in_a_body_stay_apart(proxy, ids):
    key = secrets.token_hex(8)
    for name, said in zip(ids, ("Remember that I keep bees.", "What do I keep?"), strict=True):
        reply = proxy.chat([user(said)], {"user": name}, mode="budget", key=key)
    assert "bees" not in whole_text(reply.sent)
    again = proxy.chat([user("What do I keep?")], {"user": ids[0]}, mode="budget", key=key)
    assert "bees" in whole_text(again.sent)


def test_forget_reaches_an_id_that_is_stored_hashed(proxy):
    name = "long-" * 80
    body = request_in("messages", [user("Hello")], metadata={"user_id": name})
    proxy.record(proxy.post(json.dumps(body).encode(), PATHS["messages"]).id)
    assert json.loads(proxy.command("forget", "--user", name, "--yes", "--json"))["records"] == 1


@pytest.mark.parametrize(
    "caller",
    [
        lambda name: {"session": name},
        lambda name: {"task": name},
        lambda name: {"headers": {"x-session-id": name}},
        lambda name: {"headers": {"x-openwebui-user-id": name}},
        lambda name: {"fields": {"metadata": {"user_id": name}}},
        lambda name: {"fields": {"prompt_cache_key": name}},
    ],
)
def test_cached_answers_do_not_cross_what_a_client_names(proxy, caller):
    key, question = secrets.token_hex(8), [user("How do I pay?")]
    replies = [proxy.chat(question, mode="cache", key=key, **caller(name)) for name in "aba"]
    assert [reply.forwarded is None for reply in replies] == [False, False, True]


def test_a_session_that_is_packed_into_the_user_id_leaves_one_user(proxy):
    def record(session):
        packed = json.dumps({"device_id": "d1", "session_id": session})
        return proxy.record(proxy.chat([user("Hi")], {"metadata": {"user_id": packed}}).id)

    one, two = record("s1"), record("s2")
    assert one["user"] == two["user"] != "" and (one["session"], two["session"]) == ("s1", "s2")


def test_other_headers_can_name_the_user_and_the_session(start_proxy):
    identity = {"user_headers": ["X-Employee"], "session_headers": ["X-Ticket"]}
    proxy = start_proxy(config={"identity": identity, **KEPT})
    headers = {"x-employee": "ann", "x-ticket": "t7"}
    proxy.chat([user("First.")], mode="kept", headers=headers)
    reply = proxy.chat([user("Second.")], mode="kept", headers=headers)
    record = proxy.record(reply.id)
    assert (record["user"], record["session"]) == ("ann", "t7")
    assert "First." not in whole_text(reply.sent), "only X-Context-Session asks for a kept history"


def test_users_with_one_session_id_have_their_own_items_and_history(start_proxy):
    proxy = start_proxy(config=KEPT)

    def prompt(name, text="Hello."):
        return whole_text(proxy.chat([user(text)], mode="kept", session="1", user=name).sent)

    proxy.command("core", "add", "plan", "Ann is on the Gold plan.", "--session", "1")
    assert "Gold" in prompt("ann", "I like tea.")
    assert "Gold" not in prompt("bob", "I like coffee.")
    proxy.command("core", "add", "plan", "Bob has a trial.", "--session", "1", "--user", "bob")
    assert "trial" not in prompt("ann") and "trial" in prompt("bob")
    listed = proxy.http.get("/context/core?session=1", headers=AUTH).json()
    assert sorted(item["user"] for item in listed) == ["ann", "bob"]

    for path in ("/context/sessions/1", "/context/core/plan?session=1"):
        refused = proxy.http.delete(path, headers=AUTH)
        assert refused.status_code == 400 and "Say whose" in refused.text
    assert proxy.http.delete("/context/sessions/1?user=bob", headers=AUTH).json() == {"cleared": 1}
    assert "tea" in prompt("ann") and "coffee" not in prompt("bob")
    assert proxy.http.delete("/context/users/ann", headers=AUTH).json()["core_items"] == 1


def test_forgetting_nobody_says_so_and_rewrites_nothing(start_proxy):
    proxy = start_proxy()
    proxy.record(proxy.chat([user("Hello")], user="ann").id)
    # Only a rewrite of the whole file changes this number.
    version = ("PRAGMA schema_version",)
    with contextlib.closing(sqlite3.connect(proxy.data_dir / "ctxmode.db")) as database:
        before = database.execute(*version).fetchall()
        assert proxy.http.delete("/context/users/bob", headers=AUTH).status_code == 404
        assert database.execute(*version).fetchall() == before
        assert proxy.http.delete("/context/users/ann", headers=AUTH).json()["records"] == 1
        assert database.execute(*version).fetchall() != before
