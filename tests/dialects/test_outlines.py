"""A history's text is not kept between requests. Each request reads what it needs of its own."""

import gc
import statistics
import weakref

import msgspec
import pytest

from proxy.dialects import reader
from proxy.dialects.outlines import Texts
from proxy.dialects.registry import DIALECTS
from tests.dialects.test_known_items import forget_all, reading
from tests.support.messages import MODEL, assistant, calling, result, small_talk, system, user
from tests.support.planning import MODELS, planned

HISTORY = [
    system("Be brief."),
    user([{"type": "text", "text": text} for text in ("First part.", "", "第二部分 😀")]),
    calling(("a", "ls", {}), ("b", "pwd", {})),
    result("a", 'a "quoted"\nline'),
    result("b", "y"),
    assistant("Done."),
    user("y"),
]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_messages_from_outlines_are_those_that_were_read(monkeypatch, dialect):
    history = [*HISTORY, assistant("Good."), *small_talk(50, words=3)]
    reading(dialect, history).run()
    from_outlines = list(reading(dialect, history).run().conversation.messages)
    forget_all(monkeypatch)
    monkeypatch.setattr(reader, "outlined", lambda pieces, _: pieces)
    assert from_outlines == list(reading(dialect, history).run().conversation.messages)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_what_is_kept_holds_no_text(dialect):
    pieces = reading(dialect, HISTORY).run().conversation.pieces
    parts = [part for piece in pieces for part in piece.message.parts]
    assert len(parts) >= len(HISTORY) and set(parts) == {None}


def test_a_shell_calls_output_is_not_kept():
    output = [{"stdout": "12 passed", "stderr": "a warning", "outcome": {"type": "exit"}}]
    items = [
        {"role": "user", "content": "Run the tests."},
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["pytest"]}},
        {"type": "shell_call_output", "call_id": "a", "output": output},
    ]
    dialect = DIALECTS["responses"]
    conversation = dialect.read(
        dialect.parse(msgspec.json.encode({"input": items})), MODELS.named(MODEL)
    )
    assert conversation.outlines[2].parts == (None, None)
    assert conversation[2].parts == ("12 passed", "a warning")


def test_an_outline_is_never_taken_for_an_empty_message():
    outline = reading("chat", HISTORY).run().conversation.outlines[0]
    with pytest.raises(TypeError):
        _ = outline.text


def test_half_an_emoji_is_read_alike_each_time():
    history = [user("cut \ud83d off"), assistant("Yes."), *small_talk(200), user("And?")]
    first, second = (reading("chat", history).run().conversation for _ in range(2))
    assert first[0].text == second[0].text == "cut \ufffd off"
    assert first.messages == second.messages


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_request_is_freed_without_waiting_for_the_collector(dialect):
    gc.disable()
    try:
        conversation = weakref.ref(reading(dialect, HISTORY).run().conversation)
        assert conversation() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("opening", [[], HISTORY[:-1]], ids=["chat", "tools"])
@pytest.mark.parametrize("mode", ["auto", "budget", "deep", "window", "summary", "lean", "normal"])
def test_most_turns_read_few_of_a_long_historys_messages(monkeypatch, mode, opening):
    history = [*opening, *small_talk(500), user("What did I say about the garden?")]
    read, missing = [], Texts.__missing__
    monkeypatch.setattr(Texts, "__missing__", lambda self, at: read.append(at) or missing(self, at))
    counts = []
    for turn in range(9):
        read.clear()
        history += [assistant("Nothing."), user(f"And house {turn}?")]
        planned(history, mode, 4000)
        counts.append(len(read))
    assert 0 < statistics.median(counts) < len(history) / 4


def test_an_item_with_many_results_is_decoded_once(monkeypatch):
    calls = [(f"c{n}", "ls", {}) for n in range(300)]
    history = [user("Go."), calling(*calls), *(result(name, f"of {name}") for name, *_ in calls)]
    conversation = reading("messages", history).run().conversation
    decoded, decode = [], msgspec.json.decode
    monkeypatch.setattr(msgspec.json, "decode", lambda item: decoded.append(item) or decode(item))
    assert [each.text for each in conversation.messages[2:]] == [f"of c{n}" for n in range(300)]
    assert len(decoded) == 1
