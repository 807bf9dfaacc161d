"""Every prompt is archived exactly before it is sent, and can be found, read and replayed."""

import json
import sqlite3
import stat
import sys

import pytest
from aiohttp import web

from tests.support.generated import requests_of
from tests.support.messages import MODEL, assistant, prose, small_talk, tokens, user, whole_text
from tests.support.proxy import KEY, run
from tests.support.upstream import USAGE, completion

LONG = [user("We chose PostgreSQL."), assistant("Noted."), *small_talk(30), user("Which one?")]


def listed(proxy, *options):
    return [row["id"] for row in json.loads(proxy.command("log", "--json", *options))]


def test_a_record_holds_the_whole_exchange(proxy):
    reply = proxy.chat(LONG, {"user": "ann"}, mode="window", session="s1")
    record = proxy.record(reply.id)
    assert record["received"]["messages"] == LONG
    assert record["sent"] == json.loads(reply.forwarded)
    assert record["response"] == reply.response.json()
    assert (record["mode"], record["user"], record["session"]) == ("window", "ann", "s1")
    assert record["inputs"]["mode"]["steps"][0]["cut"]["turns"] == 10
    assert {decision["action"] for decision in record["plan"]} == {"keep", "drop", "insert"}
    assert record["input_tokens"] == USAGE["prompt_tokens"]
    assert record["planning_ms"] <= record["first_byte_ms"] <= record["total_ms"]


@pytest.mark.parametrize("spacing", [{}, {"indent": 2}, {"separators": (",", ":")}, "uneven"])
def test_raw_gives_the_exact_bytes(proxy, spacing):
    options = {} if spacing == "uneven" else spacing
    body = json.dumps({"messages": LONG, "model": MODEL}, **options).encode()
    body = body.replace(b"}, {", b"} ,\n{", 1) if spacing == "uneven" else body
    reply = proxy.post(body, mode="window")
    assert proxy.run("show", reply.id[:10], "--raw").stdout == reply.forwarded != body
    assert proxy.run("show", "last", "--received").stdout == body


def test_the_prompt_is_committed_before_the_upstream_sees_it(proxy, upstream):
    found = []

    async def look(call):
        found.append(proxy.run("show", "last", "--raw").stdout)
        return completion("OK.")

    upstream.respond = look
    assert [proxy.chat([user(prose(9, "committed"))]).forwarded] == found


@pytest.mark.skipif(sys.platform != "linux", reason="sets another process's file size limit")
def test_a_prompt_that_cannot_be_archived_is_not_sent(start_proxy):
    import resource

    proxy = start_proxy()
    unlimited = resource.RLIM_INFINITY
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (300_000, unlimited))
    reply = proxy.chat([user(prose(100_000))])
    assert (reply.status, reply.forwarded) == (503, None)
    assert "could not be archived" in reply.error["message"]
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert proxy.chat([user(prose(100_000))]).status == 200


def test_shared_history_is_stored_once_in_a_private_folder(start_proxy):
    proxy, history = start_proxy(), small_talk(80, words=200)
    wire = sum(len(proxy.chat(received).forwarded) for received in requests_of(history))
    proxy.restart()
    assert (proxy.data_dir / "ctxmode.db").stat().st_size < wire / 8
    assert stat.S_IMODE(proxy.data_dir.stat().st_mode) == 0o700
    rows = [json.loads(line) for line in proxy.command("export").splitlines()]
    assert [row["sent"]["messages"] for row in rows] == requests_of(history)
    assert {row["state"] for row in rows} == {"complete"}


def test_no_credential_or_prompt_text_is_logged_and_no_credential_is_stored(start_proxy, upstream):
    proxy, key = start_proxy(), "odd/key.with:parts-0123"

    async def quote_the_key(call):
        return web.json_response({"error": {"message": f"Bad key {key}"}}, status=401)

    upstream.respond = quote_the_key
    reply = proxy.chat([user("A private matter.")], {"model": "m\nlevel='error'"}, key=key)
    assert key in reply.error["message"]
    assert proxy.record(reply.id)["error"] == "Bad key [redacted]"
    files = [file for file in proxy.data_dir.rglob("*") if file.is_file()]
    assert not any(key.encode() in file.read_bytes() for file in files)
    assert len([line for line in proxy.log.splitlines() if reply.id in line]) == 1
    assert not any(text in proxy.log for text in (key, "private matter", "\nlevel='error'"))


def test_a_refused_request_is_archived_with_its_error(proxy):
    record = proxy.record(proxy.chat([user(prose(900))], mode="window", budget=100).id)
    assert (record["state"], record["status"], record["sent"]) == ("refused", 400, None)
    assert "limit is 100" in record["error"]


def test_log_filters_and_searches(start_proxy):
    proxy = start_proxy()
    assert "No matching records" in proxy.command("log")
    first = proxy.chat([user("仓库代码是 Tern-4471, Émile"), *LONG[1:]], mode="lean", user="ann").id
    second = proxy.chat([user("Hello")], {"model": "gpt-5"}).id
    proxy.record(second)
    assert listed(proxy) == listed(proxy, "--since", "1h") == [second, first]
    assert listed(proxy, "-n", "1") == listed(proxy, "--model", "gpt-5") == [second]
    assert listed(proxy, "--mode", "Lean") == listed(proxy, "--user", "ann") == [first]
    assert listed(proxy, "--search", "tern-4471") == listed(proxy, "--search", "仓库") == [first]
    assert listed(proxy, "--search", "émile") == [first]
    assert listed(proxy, "--mode", "full,cache") == []
    assert listed(proxy, "--search", "answer 2") == [second]
    assert listed(proxy, "--until", "2020-01-01") == listed(proxy, "--search", "%") == []


def test_show_and_export_are_readable_and_cannot_steer_a_terminal(proxy, tmp_path):
    reply = proxy.chat([*LONG[:-1], user("Which \x1b[2Jone?")], mode="window", task="readable")
    proxy.record(reply.id)
    shown = proxy.command("show", reply.id)
    for expected in ("window", "older than the cut", "We chose PostgreSQL.", "Answer 1.", "\\x1b"):
        assert expected in shown
    assert "\x1b" not in shown + proxy.command("log")
    proxy.command("export", "--task", "readable", "--dir", tmp_path / "out")
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == [shown]


def test_an_unknown_id_says_so(proxy):
    done = proxy.run("show", "nothing")
    assert done.returncode == 1
    assert b"No record's id starts with 'nothing'" in done.stderr


def test_replay_sends_the_same_bytes_and_links_to_its_source(proxy, upstream):
    reply = proxy.chat(LONG, {"stream": True}, mode="window", key="callers-own-key")
    proxy.record(reply.id)
    shown = proxy.command("replay", reply.id)
    assert [call.body for call in upstream.calls] == [reply.forwarded] * 2
    assert upstream.calls[1].headers["authorization"] == f"Bearer {KEY}"
    assert shown.index("Answer 1.") < shown.index("Answer 2.")
    newest = proxy.record(listed(proxy)[0])
    assert (newest["origin"], newest["parent"]) == ("replay", reply.id)


def test_replay_goes_where_the_prompt_went_before(proxy, upstream):
    reply = proxy.chat([user("Hello")])
    elsewhere = {"CTXMODE_UPSTREAM": "http://127.0.0.1:9/v1"}
    assert run("replay", reply.id, "--data-dir", proxy.data_dir, env=elsewhere).returncode == 0
    assert len(upstream.calls) == 2


def test_replay_can_change_the_model_or_plan_again(proxy, upstream):
    reply = proxy.chat(LONG, mode="lean")

    def dry(*options):
        return json.loads(proxy.command("replay", reply.id, "--dry-run", *options))

    assert dry("--model", "other") == {"model": "other", "messages": reply.sent}
    assert dry("--mode", "full")["messages"] == LONG
    replanned = dry("--mode", "window", "--budget", "0.6k")["messages"]
    assert tokens(replanned) <= 600
    assert "PostgreSQL" in whole_text(replanned)
    assert len(upstream.calls) == 1
    assert "I was given 1 message" in proxy.command("replay", reply.id, "--model", "echo")


def test_data_from_a_newer_version_is_refused(tmp_path):
    assert run("log", "--data-dir", tmp_path).returncode == 0
    with sqlite3.connect(tmp_path / "ctxmode.db") as database:
        database.execute("INSERT INTO migrations VALUES ('9999_future')")
    assert b"newer ctxmode" in run("log", "--data-dir", tmp_path).stderr
