"""After any number of cuts, `agent` still shows what is needed to carry on."""

import pytest

from proxy.modes.mode import Mode
from tests.support.layouts import TASK, listing, step, steps
from tests.support.messages import assistant, text_of, user, whole_text
from tests.support.planning import planned

ITEMS = ["Read the uploader and its callers", "Wrap each part in a retry", "给断线补一个测试"]


def record_after(*early, budget=6000):
    outcome = planned([user(TASK), *early, *steps(100, 220)], "agent", budget)
    assert len(outcome.plan.cuts) > 5
    return text_of(outcome.sent[0])


def todos(n, done):
    statuses = ["completed"] * done + ["pending"] * (3 - done)
    listed = [{"content": a, "status": b} for a, b in zip(ITEMS, statuses, strict=True)]
    return step(n, "keep_track", {"items": listed}, "Saved.")


def one_by_one():
    for n, item in enumerate(ITEMS):
        yield from step(n, "TaskCreate", {"subject": item}, f"Task #{n + 1} created.")
    yield from step(4, "TaskUpdate", {"taskId": "1", "status": "completed"}, "Updated.")


def written(marks):
    lines = [f"- [{mark}] {item}" for mark, item in zip(marks, ITEMS, strict=True)]
    return step(marks, said="\n".join(lines))


@pytest.mark.parametrize(
    ("early", "done"),
    [
        ([*todos(0, 0), *steps(1, 4), *todos(4, 1)], "[completed]"),
        (list(one_by_one()), "[completed]"),
        ([*written("   "), *written("x  ")], "[x]"),
    ],
)
def test_the_newest_plan_stays_whole(early, done):
    record = record_after(*early)
    assert [record.count(item) for item in ITEMS] == [1, 1, 1]
    assert f"{done} {ITEMS[0]}" in record and f"{done} {ITEMS[1]}" not in record


@pytest.mark.parametrize(
    "finding", ["The timeout comes from the gateway.", "超时的原因在网关，客户端不用改。"]
)
def test_a_conclusion_stays_and_an_announcement_does_not(finding):
    record = record_after(*step(0, said=f"{finding} Now let me look at the next file."))
    assert finding in record and "next file" not in record


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("edit_file", {"path": "upload/parts.py", "old": "a", "new": "b"}),
        ("editor", {"command": "str_replace", "file_path": "upload/parts.py"}),
        ("shell", {"cmd": "apply <<E\n*** Update File: upload/parts.py\n-a\n+b\nE"}),
        ("shell", {"command": "sed -i 's/a/b/' upload/parts.py"}),
        ("shell", {"command": "cat > upload/parts.py <<E\nif a > other.py\nE"}),
    ],
)
def test_every_changed_file_is_named(tool, arguments):
    viewed = step(0, "editor", {"command": "view", "path": "upload/seen.py"})
    record = record_after(*viewed, *step(1, tool, arguments, "Done."))
    assert "Files that you changed: upload/parts.py\n" in record


def test_the_last_test_result_stays_with_its_failures():
    def run(n, *lines):
        return step(n, "shell", {"command": "pytest"}, "\n".join([listing("log"), *lines]))

    last = run(1, "FAILED test_retry - Timeout", "==== 1 failed, 8 passed in 2s ====")
    record = record_after(*run(0, "4 failed, 5 passed in 2s"), *last)
    assert "FAILED test_retry - Timeout\n1 failed, 8 passed" in record
    assert "4 failed" not in record


def test_the_file_being_edited_is_shown_if_it_fits():
    path = {"path": "upload/parts.py"}
    early = [*step(0, "read", path, listing("old")), *step(1, "read", path, listing("new"))]
    early += step(2, "edit", {**path, "new": "retry(send)"}, "Done.")
    record = record_after(*early, budget=8000)
    assert listing("new") in record and listing("old") not in record
    assert "retry(send)" in record.partition(listing("new"))[2]
    assert "last view" not in record_after(*early, budget=2000)


def test_a_mode_can_add_a_summary_to_the_record(start_proxy, upstream):
    mode = {"steps": [{"fold": {"reserve": 0.1}}, "summary"]}
    assert Mode.model_validate({"id": "both", **mode}).rewrites
    proxy = start_proxy(config={"modes": {"both": mode}})
    received = [user(TASK), *todos(0, 1), *steps(1, 60), assistant("Half."), user("Go on.")]
    text = whole_text(proxy.chat(received, mode="both", budget=6000).sent)
    assert upstream.side_calls and "<summary>" in text
    assert all(each in text for each in (TASK, *ITEMS))
