"""Each request is linked to the one that it continues, on both databases."""

import json
import random

import msgspec
import pytest

from proxy.archive import rows
from proxy.archive.conversations import linking
from proxy.archive.erasing import erase
from proxy.archive.filter import Filter
from proxy.archive.options import ArchiveOptions
from proxy.archive.record import Outcome
from proxy.archive.retention import prune
from proxy.core.answer import Usage
from proxy.dialects.registry import DIALECTS
from tests.support.archive import exchanged, new_prompt, new_record, records
from tests.support.dialects import PATHS, request_in
from tests.support.messages import assistant, calling, prose, result, small_talk, system, user


def ask(storage, messages, answer="Fine.", dialect="chat", **fields):
    return exchanged(storage, request_in(dialect, messages), answer, dialect=dialect, **fields)


def ids(found):
    return [record.id for record in found]


def assert_is_one_conversation(storage, turns):
    assert ids(records(storage, conversation=turns[-1].id)) == ids(turns)
    assert [storage.archive.previous(turn) for turn in turns] == [None, *turns[:-1]]


@pytest.mark.parametrize("batch", [3, 500])
def test_customers_who_open_alike_stay_apart(storage, monkeypatch, batch):
    monkeypatch.setattr(linking, "_BATCH", batch)
    dice = random.Random(1)
    chats = [([system("Be brief.")], []) for _ in range(8)]
    for number, (history, turns) in enumerate(dice.choices(chats, k=90)):
        history.append(user(prose(60, number) if turns else "Hi"))
        answer = prose(20, -number) if turns else "Hello!"
        turns.append(ask(storage, history, answer))
        history.append(assistant(answer))
        if dice.random() < 0.1:
            storage.archive.link()
    found = [ids(records(storage, conversation=turns[-1].id)) for _, turns in chats]
    # Nothing tells whose "Hi" was whose, but each chat has one of its own.
    assert [each[1:] for each in found] == [ids(turns[1:]) for _, turns in chats]
    assert {each[0] for each in found} == {turns[0].id for _, turns in chats}


def clock(history, turn):
    return [system(f"It is 10:{turn:02}."), *history]


def trimmed(history, turn):
    return history[-5:]


def retrieval(history, turn):
    return [*history[:-1], user(f"Context: {prose(30, turn)}\n{history[-1]['content']}")]


def marker(history, turn):
    marked = {"type": "text", "text": history[-1]["content"], "cache_control": {"type": "x"}}
    return [*history[:-1], user([marked])]


def tidied_answers(history, turn):
    return [assistant(m["content"][:9]) if m["role"] == "assistant" else m for m in history]


@pytest.mark.parametrize("dialect", PATHS)
@pytest.mark.parametrize("habit", [clock, trimmed, retrieval, marker, tidied_answers])
def test_a_clients_habits_do_not_split_a_chat(storage, dialect, habit):
    chats = [(small_talk(20, seed=seed), []) for seed in range(2)]
    for turn in range(20):
        for script, turns in chats:
            answer = script[2 * turn + 1]["content"]
            turns.append(ask(storage, habit(script[: 2 * turn + 1], turn), answer, dialect))
    for _, turns in chats:
        assert_is_one_conversation(storage, turns)


@pytest.mark.parametrize("dialect", PATHS)
def test_a_tool_loop_is_one_conversation(storage, dialect):
    history, turns = [user("Fix it.")], []
    for step in range(12):
        turns.append(ask(storage, history, "", dialect))
        history += [calling((f"c{step}", "read", {"n": step})), result(f"c{step}", prose(99, step))]
    assert_is_one_conversation(storage, turns)


def test_scopes_and_shared_examples_join_nothing(storage):
    script = small_talk(4)
    ask(storage, script[:5], script[5]["content"], user="ann")
    alone = [ask(storage, script[:7], **scope) for scope in ({"user": "bo"}, {"tenant": "u"}, {})]
    alone += [ask(storage, [*small_talk(3, seed=5), user(f"Item {n}")]) for n in range(2)]
    alone += [ask(storage, [assistant("Welcome!"), user("Hi")]) for _ in range(2)]
    assert [storage.archive.previous(each) for each in alone] == [None] * len(alone)


def test_retries_and_edits_stay_in_their_conversation(storage):
    script = small_talk(5)
    turns = [ask(storage, script[:1], "", state="failed")]
    turns += [ask(storage, script[:n], script[n]["content"]) for n in (1, 3, 5, 7, 7)]
    assert_is_one_conversation(storage, turns)
    edit = ask(storage, [*script[:6], user("I meant something else.")])
    assert storage.archive.previous(edit) == turns[3]


def test_a_session_links_requests_that_share_no_text(storage):
    turns = [ask(storage, [user(f"Question {n}")], session="s") for n in range(2)]
    other = ask(storage, [user("Question 2")], session="t")
    textless = new_record(session="s", state="complete")
    with storage.database.writing() as connection:
        rows.insert(connection, textless, None)
    assert records(storage, conversation=textless.id) == [*turns, textless]
    assert storage.archive.previous(other) is None


def test_a_history_that_the_provider_holds_is_followed(storage):
    turns, follows = [], {}
    for n in range(3):
        body = {"input": prose(400 * n + 1, n), **follows}
        turns.append(exchanged(storage, body, "Fine.", dialect="responses"))
        follows = {
            "previous_response_id": json.loads(storage.archive.outcome(turns[-1]).body)["id"]
        }
    assert_is_one_conversation(storage, turns)


def test_a_request_that_was_linked_while_it_ran_is_found_by_its_answer(storage):
    record, answer = new_record(), prose(30)
    body = DIALECTS["chat"].parse(json.dumps({"messages": [user("Context. Hi")]}).encode()).body
    prompt = msgspec.structs.replace(new_prompt(["Hi"]), received=body, sent=body)
    with storage.database.writing() as connection:
        seq = rows.insert(connection, record, prompt)
    storage.archive.link()
    record.state = "complete"
    response = DIALECTS["chat"].write_response("m", answer, Usage(1, 1))
    with storage.database.writing() as connection:
        rows.complete(connection, seq, record, Outcome(answer, body=response))
    following = ask(storage, [user("Hi"), assistant(answer), user("More")])
    assert storage.archive.previous(following) == record


def test_links_outlive_the_text_and_go_with_their_records(storage):
    def held(table):
        with storage.database.reading() as connection:
            return connection.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]

    script = small_talk(3)
    turns = [ask(storage, script[:n], script[n]["content"], created=n) for n in (1, 3, 5)]
    prune(storage.database, ArchiveOptions(keep_text={"days": 1}))
    assert records(storage, conversation=turns[0].id) == turns and not held("turn_keys")
    erase(storage.database, Filter())
    assert not held("turns")
