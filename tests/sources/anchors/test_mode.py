"""What a segment is told of its task, through a real server."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from proxy.sources.anchors.store import AnchorStore
from proxy.stores.sqlite import SqliteDatabase
from tests.support.messages import MODEL, assistant, faults, prose, system, user, whole_text
from tests.support.proxy import KEY
from tests.support.upstream import completion

ANCHOR = {
    "global": {"task": "Translate into English.", "format": "Markdown", "banned": ["delve"]},
    "anchor": {
        "digest": "Dry and short.",
        "samples": ["The gate was shut."],
        "glossary": [
            {"source": "斗气", "target": "battle aura"},
            {"source": "云岚宗", "target": "Misty Cloud Sect", "avoid": ["Yunlan Sect"]},
        ],
    },
}


def api(proxy, method, path, key=KEY, **options):
    headers = {"authorization": f"Bearer {key}"}
    return proxy.http.request(method, f"/context/anchors{path}", headers=headers, **options)


def send(proxy, text, task, **context):
    """The text of the prompt that a segment gets."""
    context = {"mode": "anchor", **context}
    return whole_text(proxy.chat([user(text)], task=task, **context).sent)


def test_an_unknown_task_starts_empty_and_no_task_is_warned_of(proxy, model, task):
    assert send(proxy, "One.", task) == "One."
    proxy.chat([user("One.")], mode="anchor")
    reply = proxy.chat([user("Two.")], mode="anchor")
    assert reply.sent == [user("Two.")]
    assert "X-Context-Task" in reply.headers["x-context-warning"]


def test_the_layers_surround_the_input_behind_a_still_prefix(proxy, model, task):
    api(proxy, "PUT", f"/{task}", json=ANCHOR)
    first, second = (
        proxy.chat([system("Be exact."), user(text)], mode="anchor", task=task).sent
        for text in ("他练斗气。", "他去了云岚宗。")
    )
    assert not faults(second)
    assert first[0] == second[0]
    assert re.match(r"Be exact\..*Translate.*Markdown.*delve", second[0]["content"], re.S)
    style, _, rest = second[1]["content"].partition("</style>")
    assert first[1]["content"].startswith(style)
    assert "Dry and short." in style and "The gate was shut." in style
    assert rest.index("云岚宗 → Misty Cloud Sect (not Yunlan Sect)") < rest.index("斗气 → battle")
    assert rest.endswith("\n\n他去了云岚宗。")


def test_state_is_two_summaries_and_an_ending(proxy, model, task):
    model.write = lambda segment: f"Middle of {segment} {prose(200).title()} Last of {segment}"
    for n in range(1, 5):
        model.notes = f"Summary {n}."
        prompt = send(proxy, f"Part {n}.", task)
    assert "Segment 2: Summary 2.\nSegment 3: Summary 3." in prompt
    assert "is segment 4." in prompt and "Last of Part 3." in prompt
    assert not any(gone in prompt for gone in ("Summary 1", "Last of Part 2", "Middle of"))


def test_a_retry_sees_the_same_and_does_not_advance(proxy, model, task):
    send(proxy, "One.", task)
    first_try = send(proxy, "Two.", task)
    model.write = lambda _: "A better try. It ends well."
    assert send(proxy, "Two.", task) == first_try
    prompt = send(proxy, "Three.", task)
    assert "is segment 3." in prompt and "Segment 2 ended: It ends well." in prompt


def test_the_same_words_later_in_a_chat_are_no_retry(proxy, model, task):
    proxy.chat([user("Go on.")], mode="anchor", task=task)
    chat = [user("Go on."), assistant("Chapter one."), user("Go on.")]
    [sent] = proxy.chat(chat, mode="anchor", task=task).sent
    assert "is segment 2." in sent["content"]


@pytest.mark.parametrize(
    "answer",
    [
        lambda _: web.json_response({"error": {"message": "down"}}, status=500),
        lambda _: completion("Half of", "length"),
        lambda _: completion(""),
    ],
)
def test_only_a_whole_answer_advances(proxy, model, task, answer):
    model.write = answer
    send(proxy, "One.", task)
    assert send(proxy, "Two.", task) == "Two."


def test_observing_changes_nothing(proxy, model, task):
    send(proxy, "One.", task, mode="anchor, observe")
    assert send(proxy, "Two.", task) == "Two."


def test_a_stream_advances_and_failed_notes_cost_only_the_summary(proxy, upstream, task):
    async def respond(call):
        return web.Response(status=500) if call.purpose else await upstream.numbered(call)

    upstream.respond = respond
    reply = proxy.chat([user("One.")], {"stream": True}, mode="anchor", task=task)
    assert reply.response.text.endswith("[DONE]\n\n")
    assert "Segment 1: Answer 1." in send(proxy, "Two.", task)
    assert "no notes were taken" in json.dumps(proxy.record(reply.id))


def test_callers_may_number_segments(proxy, model, task):
    for text, number in (("Third.", 3), ("Refrain.", 1), ("Refrain.", 5)):
        send(proxy, text, task, segment=number)
    prompt = send(proxy, "Second.", task, segment="2/9")
    assert "is segment 2 of 9." in prompt and "Refrain." in prompt and "Third." not in prompt
    assert api(proxy, "GET", f"/{task}/report").json()["segments"] == 4
    refused = proxy.chat([user("x")], mode="anchor", task=task, segment="0")
    assert refused.status == 400 and "X-Context-Segment" in refused.error["message"]


@pytest.mark.parametrize("other", ["key", "user", "session", "task"])
def test_scopes_never_mix(proxy, model, task, other):
    scope = {"key": KEY, "user": "ann", "session": "s", "task": task}
    api(proxy, "PUT", f"/{task}", json=ANCHOR)
    model.write, model.notes = lambda _: "Hush. Zed left.", "Secret.\n泽德 => Zed"
    send(proxy, "泽德走了。", **scope)
    prompt = send(proxy, "泽德回来了。", **scope | {other: f"other-{task}"})
    assert "Secret" not in prompt and "Zed left" not in prompt
    assert ("泽德 → Zed" in prompt) == (other == "session")
    assert ("Dry and short" in prompt) == (other in ("user", "session"))


def test_the_first_rendering_of_a_name_holds_until_one_is_approved(proxy, model, task):
    model.write = lambda _: "Xiao Yan came."
    model.notes = "He came.\n- 萧炎 => Xiao Yan\n药老 => Invented"
    send(proxy, "萧炎来了。", task)
    model.write, model.notes = lambda _: "Hsiao Yen left.", "He left.\n萧炎 => Hsiao Yen"
    for n in range(3):
        assert "萧炎 →" not in send(proxy, f"第{n}章。", task)
    assert "萧炎 → Xiao Yan" in send(proxy, "萧炎走了。", task)
    [flagged] = api(proxy, "GET", f"/{task}/report").json()["flagged"]
    assert flagged["flags"] == [{"kind": "missing", "text": "萧炎", "expected": "Xiao Yan"}]

    exported = api(proxy, "GET", f"/{task}/glossary").content.decode("utf-8-sig")
    assert exported.splitlines()[1:] == ["萧炎,Xiao Yan,,,extracted"]
    api(proxy, "POST", f"/{task}/glossary", content=exported.replace("Xiao Yan", "Flame Xiao"))
    prompt = send(proxy, "萧炎笑了。", task)
    assert "萧炎 → Flame Xiao" in prompt and "Xiao Yan" not in prompt


def test_faults_are_flagged_in_the_archive_until_a_retry_mends_them(proxy, model, task):
    api(proxy, "PUT", f"/{task}", json=ANCHOR)
    model.write = lambda _: "He delved into the Yunlan Sect."
    reply = proxy.chat([user("他在云岚宗练斗气。")], mode="anchor", task=task)
    [flagged] = api(proxy, "GET", f"/{task}/report").json()["flagged"]
    assert flagged["record"] == reply.id
    assert [flag["kind"] for flag in flagged["flags"]] == ["banned", "avoided", "missing"]
    assert proxy.record(reply.id)["notes"]["anchor"]["flags"] == flagged["flags"]
    assert "uses the banned “delve”" in proxy.command("anchor", "report", task)
    model.write = lambda _: "He trained his battle aura at the Misty Cloud Sect."
    send(proxy, "他在云岚宗练斗气。", task)
    assert api(proxy, "GET", f"/{task}/report").json() == {"segments": 1, "flagged": []}


def test_rollback_reaches_the_next_request_and_replay_keeps_its_version(proxy, model, task):
    api(proxy, "PUT", f"/{task}", json=ANCHOR)
    api(proxy, "PUT", f"/{task}", json={"global": {"task": "Write verse."}})
    reply = proxy.chat([user("One.")], mode="anchor", task=task)
    assert '+global.task: "Write verse."' in api(proxy, "GET", f"/{task}/diff").json()["diff"]
    assert api(proxy, "POST", f"/{task}/rollback").json()["version"] == 3
    prompt = send(proxy, "Two.", task)
    assert "Translate" in prompt and "verse" not in prompt
    replayed = proxy.command("replay", reply.id, "--budget", "8k", "--dry-run")
    assert json.loads(replayed)["messages"] == reply.sent
    notes = [each["note"] for each in api(proxy, "GET", f"/{task}/versions").json()]
    assert notes == ["edit", "edit", "rollback to 1"]


def test_routes_reach_only_the_callers_tenant(proxy, task):
    task = f"/书/{task}"
    saved = api(proxy, "PUT", task, json=ANCHOR).json()
    reads = [("GET", part) for part in ("", "/versions", "/diff", "/glossary", "/report")]
    for method, part in [*reads, ("POST", "/rollback"), ("DELETE", "/progress"), ("DELETE", "")]:
        assert api(proxy, method, task + part, key="stranger").status_code == 404
    assert api(proxy, "GET", "", key="stranger").json() == []
    assert api(proxy, "PUT", task, key="another", json={}).json()["version"] == 1
    assert api(proxy, "GET", task).json() == saved
    assert {"task": task[1:], "version": 1, "segments": 0} in api(proxy, "GET", "").json()
    assert api(proxy, "DELETE", task).status_code == 204
    assert api(proxy, "GET", task).status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("", b'{"global": {"baned": []}}', 400, "baned"),
        ("", b'{"global": {"banned": [" "]}}', 400, "banned[0]"),
        ("", b'{"global": {"task": "\xff"}}', 400, "Not a valid anchor"),
        ("", b'{"global": {"task": "%b"}}' % (b"x" * 5_000_000), 413, "4 MB"),
        ("?base=0", b"{}", 409, "version 1"),
        ("x" * 300, b"{}", 400, "256"),
    ],
    ids=range(6),
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(proxy, task, path, body, status, cause):
    saved = api(proxy, "PUT", f"/{task}", json=ANCHOR).json()
    refused = api(proxy, "PUT", f"/{task}{path}", content=body)
    assert refused.status_code == status and cause in refused.json()["error"]["message"]
    assert api(proxy, "GET", f"/{task}").json() == saved


def test_forgetting_a_user_erases_what_came_of_their_requests(proxy, model, task):
    model.write, model.notes = lambda _: "Zed left.", "Secret.\n泽德 => Zed"
    for name in (task, "bob"):
        send(proxy, "泽德走了。", task, user=name)
    database = SqliteDatabase(proxy.data_dir / "ctxmode.db")
    assert AnchorStore(database).forget_user("another tenant", task) == 0
    assert AnchorStore(database).forget_user(proxy.record("last")["tenant"], task) == 1
    database.close()
    assert send(proxy, "泽德。", task, user=task) == "泽德。"
    assert "泽德 → Zed" in send(proxy, "泽德。", task, user="bob")


def test_parallel_workers_and_a_restart_lose_nothing(start_proxy, upstream, model):
    config = {"anchor": {"notes": False}, "modes": {"mine": {"extends": "anchor"}}}
    proxy = start_proxy("--workers", "2", config=config)
    client = proxy.sdk(mode="anchor", task="book")

    def work(n):
        client.chat.completions.create(model=MODEL, messages=[user(f"Part {n // 2}.")])
        api(proxy, "POST", "/book/glossary", content=f"term{n},word{n}").raise_for_status()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(40)))
    before = send(proxy, "Part 20.", "book")
    proxy.stop()
    proxy.start()
    assert "is segment 21." in before and send(proxy, "Part 20.", "book") == before
    assert "Segment 21 ended" in send(proxy, "Part 21.", "book")
    assert "Segment" not in send(proxy, "Part 22.", "book", mode="mine")
    assert len(api(proxy, "GET", "/book").json()["layers"]["anchor"]["glossary"]) == 40
    assert not upstream.side_calls
