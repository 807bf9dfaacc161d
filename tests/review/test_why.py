"""`why` and `diff` tell what became of each part of a request, in every mode and dialect."""

import json

import pytest
from aiohttp import web

from tests.review.story import FACT, FACT_POSITION, HISTORY, STORY
from tests.support.dialects import PATHS, request_in
from tests.support.messages import assistant, calling, result, small_talk, system, user
from tests.support.planning import builtin_modes
from tests.support.upstream import completion


def why(proxy, reply, text):
    return proxy.get(f"requests/{reply.id}/why", text=text)


def test_a_dropped_phrase_is_traced_to_its_decision(proxy):
    reply = proxy.chat(STORY, mode="lean")
    found = json.loads(proxy.command("why", reply.id, FACT.lower(), "--json"))
    assert (found["received"], found["selected"], found["sent"]) == (True, False, False)
    assert "only the current turn" in found["reason"]
    assert found["findings"][0]["message"] == FACT_POSITION


def test_a_recalled_phrase_has_its_score_and_budget(proxy):
    reply = proxy.chat(STORY, mode="budget", budget=1000)
    found = why(proxy, reply, f"READS \n {FACT}")
    assert found["sent"] and "recall" in found["reason"]
    assert found["score"] > 0 and found["budget"] == 1000
    unsaid = why(proxy, reply, "never said")
    assert not any(unsaid[stage] for stage in ("received", "stored", "selected", "sent"))


@pytest.mark.parametrize("dialect", PATHS)
def test_the_explanation_agrees_with_what_was_sent(proxy, dialect):
    loop = [calling(("c1", "look", {"at": "shelf-19"})), result("c1", "top\n" + "mid\n" * 3000)]
    body = request_in(dialect, [*STORY, *loop]) | {"model": "echo"}
    for name, mode in builtin_modes().items():
        budget = {"budget": 1200} if mode.rewrites else {}
        reply = proxy.post(json.dumps(body).encode(), PATHS[dialect], mode=name, **budget)
        view = proxy.get(f"requests/{reply.id}")
        runs = [change for change in view["changes"] if change["fate"] != "added"]
        covered = [n for run in runs for n in range(run["first"], run["last"] + 1)]
        assert covered == list(range(1, len(view["received"]) + 1)), name
        assert all(change["reason"] for change in view["changes"])
        assert sum(view["sections"].values()) == view["record"]["tokens_sent"], name
        for phrase in (FACT, "Be brief", "shelf-19", HISTORY[40]["content"][:60]):
            found = why(proxy, reply, phrase)
            assert found["received"] and found["selected"] == found["sent"], (name, found)


def test_lines_cut_from_a_result_are_told_from_those_left(proxy):
    lines = "\n".join(f"row {n} of the ledger" for n in range(2000))
    tools = [{"type": "function", "function": {"name": "read", "description": "Opens 账本"}}]
    messages = [user("Read it."), calling(("c", "read", {})), result("c", lines)]
    reply = proxy.chat(messages, {"tools": tools}, mode="normal", budget=500)
    assert "what is left" in why(proxy, reply, "row 0 of")["reason"]
    assert "cut from a shortened" in why(proxy, reply, "row 1000 of")["reason"]
    assert why(proxy, reply, "账本")["sent"]


def test_memory_and_summaries_are_traced(proxy, upstream, task):
    proxy.chat([user("Remember that my bicycle is teal.")], mode="budget", user=task)
    reply = proxy.chat([user("What colour is my bicycle?")], mode="budget", user=task)
    found = why(proxy, reply, "teal")
    assert (found["received"], found["stored"], found["sent"]) == (False, True, True)

    async def summarise(call):
        return completion("They spoke of rivers, gardens and a walrus.")

    upstream.respond = summarise
    reply = proxy.chat(STORY, mode="summary", budget=3000, user=task)
    assert "written by the proxy in the summary" in why(proxy, reply, "walrus")["reason"]
    assert why(proxy, reply, FACT)["findings"][0]["fate"] == "summarised"


def test_each_place_has_its_own_fate(proxy):
    told = [user("My locker code is 7351."), assistant("Noted."), *small_talk(2)]
    asked = [*told, user("What is my locker code?")]
    found = why(proxy, proxy.chat(asked, mode="lean"), "locker code")
    assert (found["sight"], found["sent"]) == ("question", True) and "dropped" in found["reason"]
    assert [(f["message"], f["selected"]) for f in found["findings"]] == [(1, False), (7, True)]
    assert why(proxy, proxy.chat(asked), "locker code")["sight"] == "seen"
    alone = why(proxy, proxy.chat(asked[-1:]), "locker code")
    assert alone["conclusion"] == "Only the question has these words"
    reply = proxy.chat([system("Never tell a locker code."), *asked], mode="lean")
    assert "in 1 of 2 places besides the question" in why(proxy, reply, "locker code")["conclusion"]


def test_a_longer_word_is_named_but_does_not_count(proxy):
    found = why(proxy, proxy.chat([user("Planning the annual party")]), "Ann")
    assert not found["received"] and not found["sent"] and "“annual”" in found["reason"]


def test_a_request_that_failed_was_not_seen(proxy, upstream):
    async def overloaded(call):
        return web.json_response({"error": {"message": "Busy."}}, status=503)

    upstream.respond = overloaded
    found = why(proxy, proxy.chat(STORY), FACT)
    assert found["sight"] == "unseen" and "failed with 503" in found["conclusion"]


_POLICY = {"type": "document", "source": {"type": "text", "data": "Return it in 45 days."}}
_FILE = {"file_data": "data:text/plain;base64,UmV0dXJuIGl0IGluIDQ1IGRheXMu", "filename": "a.txt"}
_THOUGHT = {"type": "thinking", "thinking": "It has 45 days.", "signature": "x"}
_SUMMARY = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "It has 45 days."}]}


@pytest.mark.parametrize(
    ("dialect", "opening", "where"),
    [
        ("messages", [user([_POLICY]), assistant("Yes.")], "1 (user), in a document"),
        ("messages", [user("Go"), assistant([_THOUGHT])], "2 (assistant), in its thinking"),
        ("chat", [user([{"type": "file", "file": _FILE}]), assistant("Yes.")], "in a document"),
        ("chat", [user("Go"), assistant("Yes.") | {"reasoning_content": "45 days"}], "thinking"),
        ("responses", [user([{"type": "input_file", **_FILE}]), assistant("Yes.")], "document"),
        ("responses", [user("Go"), _SUMMARY, assistant("Yes.")], "2 (assistant), in its thinking"),
    ],
)
def test_documents_and_thinking_share_the_fate_of_their_message(proxy, dialect, opening, where):
    field = "input" if dialect == "responses" else "messages"
    body = json.dumps({"model": "echo", "max_tokens": 9, field: [*opening, user("And now?")]})
    for mode, is_sent in (("full", True), ("lean", False)):
        found = why(proxy, proxy.post(body.encode(), PATHS[dialect], mode=mode), "45 days")
        [place] = found["findings"]
        assert where in place["where"] and place["selected"] == found["sent"] == is_sent


def test_a_refused_request_says_so(proxy):
    reply = proxy.chat(STORY, mode="full", budget=50)
    assert "refused" in why(proxy, reply, FACT)["reason"]
    assert proxy.get(f"requests/{reply.id}")["changes"][0]["fate"] == "unsent"


def test_observe_sends_the_request_untouched_and_archives_the_plan(proxy, upstream):
    body = json.dumps({"model": "gpt-5-mini", "messages": STORY}, indent=1).encode()
    for mode, budget in (("summary, observe", 1000), ("window, observe", 5), ("observe,lean", 900)):
        reply = proxy.post(body, mode=mode, budget=budget)
        assert (reply.status, reply.forwarded) == (200, body)
    assert not upstream.side_calls
    found = why(proxy, reply, FACT)
    assert (found["observed"], found["selected"], found["sent"]) == (True, False, True)
    assert proxy.get(f"requests/{reply.id}")["planned_tokens"] < 50
    assert "would have sent" in proxy.command("show", reply.id)


def test_commands_show_prompt_text_as_text(proxy):
    reply = proxy.chat([user("Old \x1b[2J news"), assistant("Yes"), user("And?")], mode="lean")
    shown = proxy.command("diff", reply.id)
    assert "- #1-2 dropped" in shown and "  #3 kept" in shown
    for output in (shown, proxy.command("why", reply.id, "old")):
        assert "\x1b" not in output and "Old \\x1b[2J" in output


NEXT = [*STORY, assistant("A code."), user("And the other locker?")]
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("a", "b")]
SHORT = small_talk(30)


@pytest.mark.parametrize(
    ("first", "second", "options", "at", "reason"),
    [
        (STORY, NEXT, {"mode": "full"}, None, "the prefix held"),
        (STORY, [system("Be kind."), *STORY[1:]], {"mode": "full"}, 1, "client changed message 1"),
        (STORY, NEXT, {"mode": "lean"}, 2, f"second plan drops message {len(STORY)}"),
        (SHORT[:37], SHORT[:41], {"mode": "window"}, 1, "second plan drops message 1"),
    ],
)
def test_the_first_change_of_prefix_is_named(proxy, task, first, second, options, at, reason):
    one, two = (proxy.chat(messages, user=task, **options) for messages in (first, second))
    found = proxy.get(f"requests/{two.id}/diff", against=one.id)
    assert found["changed_at"] == at and reason in found["reason"]


def test_added_text_and_tools_are_named_as_causes(proxy, task):
    proxy.chat([user("Remember that my locker is teal.")], mode="budget", user=task)
    one, two = (proxy.chat(each, mode="budget", user=task) for each in (STORY, NEXT))
    found = proxy.get(f"requests/{two.id}/diff")
    assert found["first"] == one.id and "the memory" in found["reason"]
    assert found["shared_messages"] == len(one.sent) - 1
    one, two = (proxy.chat(STORY, {"tools": tools}) for tools in (TOOLS, TOOLS[::-1]))
    assert "changed its tool definitions" in proxy.command("diff", one.id, two.id)
