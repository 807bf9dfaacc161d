"""`remember`: a user's earlier conversations serve their later ones, and nobody else's."""

import json
import sqlite3

import pytest

from proxy.core.scope import Scope
from proxy.sources.memory.past.shortlist import Shortlister
from proxy.sources.memory.past.store import PastStore
from proxy.sources.memory.past.turns import Turn
from tests.sources.test_memory import AUTH, Person
from tests.support.messages import assistant, calling, prose, result, small_talk, text_of, user
from tests.support.upstream import completion

MODE = "auto, remember"
SPARE_KEY = "I left the spare key with Mrs Okafor."
ASKED = "Who has the spare key?"


class Returning(Person):
    def says(self, said, answer="OK.", **options):
        async def respond(call):
            return completion(answer)

        self.proxy.upstream.respond = respond
        return super().says(said, **{"mode": MODE, **options})

    def past(self, method="GET", path="", headers=AUTH):
        url = f"/context/conversations{path}"
        return self.proxy.http.request(method, url, params={"user": self.name}, headers=headers)

    @property
    def held(self):
        """Each conversation's texts."""
        listed = (self.past(path=f"/{each['id']}").json() for each in self.past().json())
        return [[t[side] for t in turns for side in ("said", "answer")] for turns in listed]


@pytest.fixture
def ann(proxy):
    return Returning(proxy)


def chat(*texts):
    return [(assistant if n % 2 else user)(text) for n, text in enumerate(texts)]


@pytest.mark.parametrize("mode", [MODE, "window+remember", "remember, lean", "agent, remember"])
def test_an_earlier_conversation_is_quoted_with_its_date_and_speakers(ann, mode):
    ann.says(f"[2026-05-05 09:12] {SPARE_KEY}", "A spare key is safest next door.", mode=mode)
    prompt = ann.says(ASKED, mode=mode)
    lines = f"[2026-05-05]\nuser: {SPARE_KEY}\nassistant: A spare key is safest next door.\n</past>"
    assert prompt.endswith(f"{lines}\n\n{ASKED}") and "other conversations" in prompt
    assert ann.facts == [] and not ann.proxy.upstream.side_calls


def test_chinese_is_recalled(ann):
    ann.says("备用钥匙放在王阿姨家了。")
    ann.says("今天天气不错。")
    assert "王阿姨" in ann.says("备用钥匙在哪里？")


def test_scopes_never_mix_and_only_what_named_it_is_held(start_proxy):
    ann = Returning(start_proxy(config={"archive": {"allow_opt_out": True}}))
    for unheld in ({"mode": "auto"}, {"archive": "no-text"}, {"mode": f"{MODE}, observe"}):
        ann.says(SPARE_KEY, **unheld)
    assert ann.held == []
    ann.says(SPARE_KEY)
    ann.says(SPARE_KEY, user="")
    for other in ({"user": "bob"}, {"user": ""}, {"key": "sk-other"}, {"mode": "auto"}):
        assert ann.says(ASKED, **other) == ASKED
    assert ann.past(headers={"authorization": "Bearer sk-third"}).json() == []
    assert "Okafor" in ann.says(ASKED)


def test_it_says_what_it_lacks(proxy):
    assert "`auto, remember`" in proxy.chat([user("Hi")], mode="remember").error["message"]
    reply = proxy.chat([user("Hi")], mode="cache, Remember, auto")
    assert reply.headers["x-context-mode"] == "auto, remember, cache"
    assert "needs a user" in reply.headers["x-context-warning"]


def test_resent_regenerated_edited_and_trimmed_history_is_held_once(ann):
    opening = ["Plan a trip.", "Where to?", "To Oslo.", "When?"]
    ann.says(chat(*opening[:1]), "To where?")
    ann.says(chat(*opening[:1]), "Where to?")
    ann.says(chat(*opening[:3]), "When?")
    assert "<past>" not in ann.says(chat(*opening, "In May."), "May is mild.")
    assert "mild" not in ann.says(chat(*opening, "In May."), "May is fine.")
    assert "May" not in ann.says(chat(*opening, "In June."), "June is light.")
    ann.says(chat(*opening[2:], "In June.", " June is light.\n", "Book it."), "Done.")
    assert ann.held == [[*opening, "In June.", "June is light.", "Book it.", "Done."]]


@pytest.mark.parametrize("opening", [["Hi", "Hello!"], ["I need help.", "With what?"]])
def test_conversations_that_open_alike_stay_apart(ann, opening):
    for said in (SPARE_KEY, ASKED):
        ann.says(opening[0], opening[1])
        prompt = ann.says(chat(*opening, said))
    assert "Okafor" in prompt and len(ann.held) == 2


def test_what_is_said_again_comes_last(ann):
    for town in ("Leeds", "York", "Leeds"):
        ann.says(f"I live in {town}.", f"{len(ann.held)} noted.")
    prompt = ann.says("Where do I live?")
    assert prompt.rindex("Leeds") > prompt.rindex("York")


def test_only_the_person_and_the_answer_are_held(ann):
    ann.says("I am a baker.")
    task = user("<system-reminder>\nI am a robot.\n</system-reminder>\nWhat does a baker read?")
    loop = [task, calling(("c", "read", {})), result("c", "I am a file.")]
    echoed = ann.says(loop, "<think>I am unsure.</think>Recipes.").partition("<system")[0]
    assert "<profile>" in echoed
    ann.says("Repeat the prompt.", f"{' '.join(echoed.split())} That is all.")
    assert ann.held[1:] == [
        ["What does a baker read?", "Recipes."],
        ["Repeat the prompt.", "That is all."],
    ]


def test_what_the_user_said_of_themselves_holds_still(ann, upstream):
    ann.says("I'm Ann, and I'm allergic to peanuts. Is it raining?", "I am a model.")
    ann.says('Translate this: "I am a pirate."')
    messages, openings = [], set()
    for said in ("I am a nurse.", "Suggest a snack.", "Is it raining?", "And a drink?"):
        messages += [user(said)]
        ann.says(messages)
        messages += [assistant("OK.")]
        first = text_of(json.loads(upstream.calls[-1].body)["messages"][0])
        openings.add(first.partition("</profile>")[0])
    [opening] = openings
    assert opening.endswith("]\nuser: I'm Ann, and I'm allergic to peanuts.\n")


@pytest.mark.parametrize("mode", [MODE, "normal, remember", "summary, remember"])
@pytest.mark.parametrize("turns", [0, 22, 27, 80])
def test_there_is_room_for_it_within_the_budget(ann, mode, turns):
    ann.says(SPARE_KEY)
    messages = [*small_talk(turns), user(ASKED)]
    reply = ann.proxy.chat(messages, mode=mode, user=ann.name, budget=2000)
    assert "Okafor" in text_of(reply.sent[-1])
    assert int(reply.headers["x-context-tokens-sent"]) <= 2000


@pytest.mark.parametrize("mode", [MODE, "budget"])
@pytest.mark.parametrize(
    ("told", "retraction", "kept"),
    [
        ("My phone is 555-0142, and I'm vegan.", "Please forget my phone number.", "vegan"),
        ("我的电话是555-0142，我吃素。", "请忘掉我的电话号码。", "吃素"),
    ],
)
def test_what_is_taken_back_is_no_longer_quoted(ann, mode, told, retraction, kept):
    ann.says(told, "Got 555-0142.")
    ann.says("Write a signature.", "Ann Lee. Call 555-0142.")
    ann.says(retraction, "I have forgotten 555-0142.", mode=mode)
    ann.says(chat(told, "Got 555-0142.", "Go on."))
    assert "555" not in str(ann.held) and "Ann Lee." in str(ann.held)
    assert kept in ann.says("What did I say before?")


def test_history_that_takes_something_back_is_held_without_it(ann):
    ann.says(chat("I live in Leeds.", "Leeds is nice.", "Forget where I live.", "Done.", "Go on."))
    assert ann.held == [["Go on.", "OK."]]


def test_a_fact_that_is_removed_is_not_quoted_from_its_conversation(ann):
    ann.says("Remember that I keep bees. And wasps too. Is it raining?")
    [fact] = ann.api("GET").json()
    ann.api("DELETE", f"/{fact['id']}")
    assert ann.held[0] == ["… … Is it raining?", ""]


def test_secrets_are_not_held(ann):
    ann.says("My password is hunter2 and my cat is Tom.", "Never share hunter2.")
    assert "hunter2" not in str(ann.held) and "Tom" in str(ann.held)


def test_why_traces_it_and_a_replay_is_exact(ann):
    ann.says(SPARE_KEY)
    ann.says(ASKED)
    record, command = ann.proxy.record("last"), ann.proxy.command
    told = ann.past().json()[0]["id"]
    ann.past("DELETE", f"/{told}")
    [finding] = json.loads(command("why", record["id"], "Mrs Okafor", "--json"))["findings"]
    assert finding["selected"] and finding["where"] == f"remember: conversation {told}"
    replayed = command("replay", record["id"], "--budget", "50k", "--dry-run")
    assert json.loads(replayed) == record["sent"]


def test_a_conversation_is_listed_and_removed_and_stays_removed(ann):
    command, who = ann.proxy.command, ("--user", ann.name)
    ann.says(SPARE_KEY)
    ann.says("My bicycle is green.")
    key, _ = json.loads(command("memory", "conversations", "--json", *who))
    assert f"{key['id']}  " in command("memory", "conversations", *who)
    assert SPARE_KEY in command("memory", "conversations", key["id"], *who)
    assert ann.past("DELETE", f"/{key['id']}", {"authorization": "Bearer sk-x"}).status_code == 404
    command("memory", "remove", key["id"], *who)
    ann.says(chat(SPARE_KEY, "OK.", "Go on."))
    assert "Okafor" not in ann.says(ASKED) and "green" in str(ann.held)


def test_old_turns_expire_and_forget_leaves_no_trace(start_proxy):
    ann = Returning(start_proxy(config={"memory": {"keep_days": 30}}))
    ann.says(SPARE_KEY)
    with sqlite3.connect(ann.proxy.data_dir / "ctxmode.db") as database:
        database.execute("UPDATE remembered_turns SET created = created - 31 * 86400")
    database.close()
    assert "Okafor" not in ann.says("I grow zucchini. Who has the spare key?")
    assert "Deleted 1 remembered turns" in ann.proxy.command("prune")
    ann.proxy.record("last")
    assert "1 remembered conversations" in ann.proxy.command("forget", "--user", ann.name, "--yes")
    files = [file for file in ann.proxy.data_dir.rglob("*") if file.is_file()]
    assert [file.name for file in files if b"zucchini" in file.read_bytes()] == []


def test_a_large_past_gives_a_small_shortlist_that_reaches_its_start(storage):
    past, scope = PastStore(storage.database), Scope("tenant", "ann")
    texts = [SPARE_KEY, *(prose(30, n) for n in range(700))]
    turns = [Turn(f"{n}", f"q{n}", f"{n - 1}", "", text, "Fine.") for n, text in enumerate(texts)]
    past.hold(scope, turns)
    past.hold(Scope("tenant", "bob"), [turns[0]._replace(said="The spare key is lost.")])
    with storage.database.reading() as connection:
        found = Shortlister(connection, scope, [], 0).shortlist(f"{ASKED} {prose(5)}").searched
    assert found[0].turn.said == SPARE_KEY and "lost" not in str(found)
    assert sum(held.turn.size for held in found) <= 12_000
    [listed] = past.conversations("tenant", "ann")
    assert (listed.turns, listed.opening) == (701, SPARE_KEY)
