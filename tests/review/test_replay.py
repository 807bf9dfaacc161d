"""`compare`, batches, files from another machine, and `demo`."""

import json

import pytest
from aiohttp import web

from tests.review.story import FACT, STORY, reading_model
from tests.support.dialects import PATHS, request_in
from tests.support.messages import user, whole_text
from tests.support.planning import builtin_modes
from tests.support.proxy import KEY, run
from tests.support.upstream import Upstream


def test_compare_plans_offline_and_counts_the_names_kept(proxy, upstream, task):
    upstream.respond = reading_model
    proxy.chat(STORY, task=task)
    modes = "full,lean,budget,Summary"
    output = proxy.command("compare", "--modes", modes, "--budget", "1k", "--task", task, "--json")
    report = json.loads(output)
    assert report["lean"]["sent_tokens"] < report["budget"]["sent_tokens"] <= 1000
    assert report["full"]["sent_tokens"] == report["full"]["received_tokens"]
    assert [report[mode]["names_kept"] for mode in ("full", "lean", "budget")] == [1, 0, 1]
    assert report["lean"]["cost"] < report["full"]["cost"]
    assert report["summary"]["warned"] == 1
    assert (len(upstream.calls), upstream.side_calls) == (1, [])


def test_compare_takes_every_dialect_and_counts_refusals_in_full(proxy, task):
    for dialect, path in PATHS.items():
        body = request_in(dialect, STORY) | {"model": "echo"}
        proxy.post(json.dumps(body).encode(), path, task=task)
    fits = proxy.get("compare", {"modes": list(builtin_modes()), "budget": 900}, task=task)
    assert all(each["requests"] == 3 and not each["refused"] for each in fits["modes"].values())
    lean = proxy.get("compare", {"modes": ["lean"], "budget": 3}, task=task)["modes"]["lean"]
    assert (lean["refused"], lean["sent_tokens"]) == (3, lean["received_tokens"])
    assert "cannot be compared" in proxy.admin("compare", {"modes": ["cache"]}).text


def test_compare_leaves_out_failures_and_owns_to_its_bias(proxy, upstream, task):
    async def overloaded(call):
        return web.json_response({"error": {"message": "Busy."}}, status=503)

    upstream.respond = reading_model
    proxy.chat(STORY, mode="budget", budget=1000, task=task)
    upstream.respond = overloaded
    proxy.chat(STORY, task=task)
    report = proxy.get("compare", {"modes": ["full"]}, task=task)
    assert report["modes"]["full"]["requests"] == 1
    assert "ran in (budget)" in report["notes"][1] and report["notes"][2].endswith("left out: 1.")
    assert b"request failed" in proxy.run("compare", "--task", task, "--state", "failed").stderr


def test_a_live_comparison_states_its_cost_and_waits_for_consent(proxy, upstream, task):
    upstream.respond = reading_model
    proxy.chat(STORY, task=task)
    command = ("compare", "--modes", "lean,budget", "--budget", "1k", "--task", task, "--live")
    unasked = proxy.run(*command, input=b"")
    assert unasked.returncode and b"sends 2 requests" in unasked.stderr and b"$" in unasked.stderr
    assert len(upstream.calls) == 1
    answers = next(x for x in proxy.command(*command, "--yes").splitlines() if "cannot tell" in x)
    assert answers.count(FACT) == 2


def test_a_batch_takes_the_filters_of_log(proxy, upstream, task):
    replies = [
        proxy.chat([user(f"Hi {n}")], mode=mode, task=task)
        for n, mode in enumerate(("lean", "full", "lean"))
    ]
    filters = ("--task", task, "--from-mode", "lean")
    rows = json.loads(proxy.command("replay", *filters, "--yes", "--json"))
    assert [row["source"] for row in rows] == [replies[0].id, replies[2].id]
    assert [call.body for call in upstream.calls[3:]] == [
        replies[0].forwarded,
        replies[2].forwarded,
    ]
    assert len(proxy.command("replay", *filters, "--dry-run").splitlines()) == 2
    assert b"give a filter" in proxy.run("replay").stderr


@pytest.fixture
def exported(proxy, task):
    return proxy.record(proxy.chat(STORY, mode="window", budget=900, task=task).id)


def test_a_file_cannot_choose_where_the_key_goes(exported, upstream, tmp_path):
    other = Upstream()
    exported["upstream"] = other.url
    exported["inputs"]["headers"] = {"host": "elsewhere", "x-api-key": "theirs"}
    exported["inputs"]["mode"]["system"] = "From the file."
    file = tmp_path / "theirs.jsonl"
    file.write_text(f"\n{json.dumps(exported)}\r\n", "utf-8-sig")
    env = {"CTXMODE_UPSTREAM": upstream.url, "OPENAI_API_KEY": KEY}
    for options in ((), ("--budget", "800")):
        done = run("replay", file, "--yes", "--data-dir", tmp_path, *options, env=env)
        assert done.returncode == 0, done.stderr
    other.stop()
    assert other.calls == other.probes == []
    same, replanned = upstream.calls[1:]
    assert same.json == exported["sent"]
    assert same.headers["authorization"] == f"Bearer {KEY}"
    assert "x-api-key" not in same.headers and same.headers["host"] != "elsewhere"
    assert "From the file." not in whole_text(replanned.json["messages"])


def test_a_damaged_file_sends_nothing(proxy, exported, upstream, tmp_path):
    file = tmp_path / "cut.jsonl"
    file.write_text(json.dumps(exported) + "\n" + json.dumps(exported)[:500])
    assert b"cut.jsonl, line 2" in proxy.run("replay", file, "--yes").stderr
    assert len(upstream.calls) == 1


def test_the_demo_needs_no_key_and_leaves_records(upstream, tmp_path):
    done = run("demo", "--json", "--data-dir", tmp_path, env={"CTXMODE_UPSTREAM": upstream.url})
    shown = json.loads(done.stdout)
    assert shown.keys() == builtin_modes().keys()
    assert [shown[mode]["has_answer"] for mode in ("full", "lean", "budget")] == [True, False, True]
    assert upstream.calls == upstream.side_calls == []
    total = json.loads(run("stats", "--json", "--data-dir", tmp_path).stdout)["total"]
    compared = run("compare", "--modes", "full", "--json", "--data-dir", tmp_path)
    untouched = json.loads(compared.stdout)["full"]["billed_tokens"]
    assert total["untouched_billed_tokens"] == pytest.approx(untouched, rel=0.01)
    assert b"did not see" in run("why", shown["lean"]["id"], "7351", "--data-dir", tmp_path).stdout
