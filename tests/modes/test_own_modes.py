"""Modes of one's own, and the sessions that they can keep."""

import json
import sqlite3
from pathlib import Path

import pytest

from proxy.app.modes import load_catalog
from proxy.settings import load_settings
from tests.support.messages import (
    MODEL,
    assistant,
    calling,
    faults,
    prose,
    result,
    small_talk,
    system,
    user,
)
from tests.support.proxy import KEY, eventually, run
from tests.support.upstream import completion

AUTH = {"authorization": f"Bearer {KEY}"}
HELLO = [user("Hello")]
KEEPING = {
    "kept": {"extends": "window", "retention": "session", "lifetime": "2h"},
    "forever": {"extends": "window", "retention": "persistent"},
}


@pytest.mark.parametrize("file", sorted(Path(__file__).parents[2].glob("config/*.yaml")), ids=str)
def test_the_example_configs_load(file):
    settings = load_settings(config=file)
    assert load_catalog(settings).modes.keys() >= settings.modes.keys()


def test_a_mode_extends_another_and_follows_the_file(start_proxy):
    def terse(text):
        mode = {"extends": "lean", "name": "Terse", "aliases": ["short"], "system": text}
        return {"modes": {"Very_Terse": mode}}

    def prompt():
        return proxy.chat([*small_talk(2), *HELLO], mode="SHORT").sent

    proxy = start_proxy(config=terse("One word."))
    assert prompt() == [system("One word."), *HELLO]
    assert proxy.chat(HELLO, mode="short").headers["x-context-mode"] == "very-terse"

    proxy.configure(terse("Two words."))
    eventually(lambda: prompt()[0] == system("Two words."))
    proxy.configure({"modes": {"very-terse": {"steps": ["nonsense"]}}})
    eventually(lambda: "unknown step" in proxy.log)
    assert prompt()[0] == system("Two words.")


def test_modes_shows_the_worked_budget_and_warns_of_crowding(tmp_path):
    file = tmp_path / "config.yaml"
    mode = {"extends": "deep", "system": prose(2500), "cap": None}
    file.write_text(json.dumps({"core": {"a": "one two three"}, "modes": {"wordy": mode}}))
    done = run("modes", "wordy", "--model", "gpt-4", "--json", "--config", file)
    [shown] = json.loads(done.stdout)
    budget = shown["budget"]
    assert {"recall": {"unsure": None}} in shown["steps"]
    assert (budget["window"], budget["core"]) == (8192, 3)
    assert budget["available"] == 8192 - budget["output_and_margin"] - budget["system"] - 3
    assert b"crowds out" in done.stderr
    assert b"room for the request" in run("modes", "wordy", "--config", file).stdout
    assert b"wordy" in run("modes", "--config", file).stdout


def test_a_rule_suggests_a_mode_and_changes_nothing(start_proxy):
    rules = [
        {"mode": "agent", "tool_loop": True},
        {"mode": "budget", "over": 200, "mentions": ["EARLIER"]},
    ]
    proxy = start_proxy(config={"suggestions": rules})

    def suggested(messages, **options):
        reply = proxy.chat(messages, **options)
        assert reply.sent == messages
        return reply.headers.get("x-context-suggested-mode")

    loop = [*HELLO, calling(("c", "look", {})), result("c", "found")]
    assert suggested(loop) == "agent"
    assert suggested(loop, mode="agent") is None
    assert suggested([*small_talk(9), user("As I said earlier?")]) == "budget"
    assert suggested([user("As I said earlier?")]) is None


def test_a_client_sends_only_its_newest_message(start_proxy, upstream):
    proxy = start_proxy(config={"modes": KEEPING})
    create = proxy.sdk(mode="kept", session="s").chat.completions.create
    create(model=MODEL, messages=[system("Be brief."), user("One")])
    list(create(model=MODEL, messages=[user("Two")], stream=True))
    proxy.restart()

    call = calling(("c", "look", {}))

    async def use_a_tool(_):
        return completion(None, "tool_calls", tool_calls=call["tool_calls"])

    upstream.respond = use_a_tool
    create(model=MODEL, messages=[system("Be kind."), user("Three")])
    create(model=MODEL, messages=[result("c", "found")])
    sent = upstream.calls[-1].json["messages"]
    assert sent[:6] == [
        system("Be kind."),
        *(user("One"), assistant("Answer 1."), user("Two"), assistant("Answer 2."), user("Three")),
    ]
    assert (sent[6]["tool_calls"], sent[7:]) == (call["tool_calls"], [result("c", "found")])

    # The client may repeat the call that it answers, and the user may talk past the next one.
    again = proxy.chat([call, result("c", "again")], mode="kept", session="s").sent
    assert again[:8] == sent
    assert not faults(again)
    moved_on = proxy.chat([user("Never mind.")], mode="kept", session="s").sent
    assert moved_on[:10] == again
    assert not faults(moved_on)

    own = [user("Mine"), assistant("Yours"), user("Ours")]
    assert proxy.chat(own, mode="kept", session="s").sent == own


def test_kept_history_stays_within_every_scope_and_its_lifetime(start_proxy):
    proxy = start_proxy(config={"modes": KEEPING})
    scope = {"mode": "kept", "session": "s", "user": "ann", "task": "t", "key": KEY}

    def length(**changes):
        return len(proxy.chat(HELLO, **scope | changes).sent)

    assert length() == 1
    for change in ({"mode": "forever"}, *({name: "other"} for name in list(scope)[1:])):
        assert length(**change) == 1
    assert length(mode="lean") == 1
    assert length() == 3
    assert "X-Context-Session" in proxy.chat(HELLO, mode="kept").headers["x-context-warning"]

    with sqlite3.connect(proxy.data_dir / "ctxmode.db") as database:
        database.execute("UPDATE histories SET expires = expires - 7300")
    assert (length(), length(mode="forever")) == (1, 3)
    assert "forever" in proxy.command("session", "show", "s")
    assert proxy.http.get("/context/sessions/s", headers={"authorization": "Bearer x"}).json() == []
    assert proxy.http.delete("/context/sessions/s?mode=kept", headers=AUTH).json() == {"cleared": 1}
    proxy.command("session", "clear", "s")
    assert length(mode="forever") == 1


def test_the_terminal_client(proxy, upstream):
    typed = ["/core goal Sell kites.", "One", "/switch lean", "Two", "/switch nope", "/switch deep"]
    typed += ["Three", "/show", "/core", "/clear", "Four"]
    done = proxy.run("chat", "--model", MODEL, "--session", "t", input="\n".join(typed).encode())
    core = system("## goal\nSell kites.")
    assert [call.json["messages"] for call in upstream.calls] == [
        [core, user("One")],
        [user("Two")],
        [core, user("One"), assistant("Answer 1."), user("Three")],
        [core, user("Four")],
    ]
    assert all(text in done.stdout for text in (b"Answer 4.", b"[system]", b"goal: Sell kites."))
    assert b"Unknown mode 'nope'" in done.stderr


def test_a_kept_history_survives_what_clients_repeat(start_proxy, upstream):
    proxy, call = start_proxy(config={"modes": KEEPING}), calling(("c", "look", {}))

    def sent(*messages):
        return proxy.chat(list(messages), mode="kept", session="s").sent

    async def respond(made):
        wants_tool = made.json["messages"][-1] == user("Look.")
        return (
            completion(None, "tool_calls", tool_calls=call["tool_calls"])
            if wants_tool
            else completion("Fine.")
        )

    upstream.respond = respond
    marked = user([{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}])
    sent(marked)
    looking = sent(assistant("Welcome!"), user("Look."))
    assert looking == [user([{"type": "text", "text": "Hi"}]), assistant("Fine."), user("Look.")]
    assert sent(result("c", "found")) == sent(result("c", "found"))
