"""Counts and indexes that workers share: they save work, change no prompt, and can be erased."""

import json

import pytest

from proxy.app.storage import Storage
from proxy.app.users import forget
from proxy.app.wiring import open_app
from proxy.core.memo import Memo
from proxy.dialects import known_items
from proxy.dialects.pieces import PieceReader
from proxy.dialects.registry import DIALECTS
from proxy.engine import own_words
from proxy.engine.recall import packing
from proxy.engine.steps import words
from proxy.exchange.relay import Discard
from proxy.exchange.shared_work import SHARED_WORK
from proxy.exchange.stages import Inbound
from proxy.retrieval import kept
from proxy.settings import Settings
from proxy.text.tokens import Vocabulary
from tests.support.dialects import request_in
from tests.support.messages import assistant, calling, prose, result, small_talk, user

HISTORY = [
    user("My violin was made in 1921. 我的小提琴是爷爷留下的。"),
    calling(("a", "read", {"path": prose(40)})),
    result("a", prose(200)),
    assistant("Noted."),
    *small_talk(100, words=120),
]
FIRST = [*HISTORY, user("Hello again.")]
NEXT = [*FIRST, assistant("Hello."), user("When was my violin made?")]


@pytest.fixture
def worker(monkeypatch):
    """Serves one request in a worker that has nothing in memory. Gives the prompt and its cost."""
    counted, count = [], Vocabulary.count
    monkeypatch.setattr(
        Vocabulary, "count", lambda self, text: counted.append(len(text)) or count(self, text)
    )

    async def serve(settings, messages, dialect="chat", tenant="one", **headers):
        monkeypatch.setattr(known_items, "_items", Memo(10_000))
        monkeypatch.setattr(known_items, "_stretches", Memo(10_000))
        monkeypatch.setattr(kept, "_contents", Memo(10))
        said_in = Memo(10_000)
        for module in (own_words, packing):
            monkeypatch.setattr(module, "said_in", said_in)
        monkeypatch.setattr(words, "_sections", Memo(10_000))
        counted.clear()
        body = json.dumps(request_in(dialect, messages, model="echo")).encode()
        given = {"mode": "budget", "budget": "4000", "user": "ann", **headers}
        named = {f"x-context-{name}": value for name, value in given.items()}
        async with open_app(settings) as app:
            inbound = Inbound(DIALECTS[dialect], body, named, tenant)
            served = await app.exchange.handle(inbound, Discard())
        return (served.attempt.body.data, served.parsed.conversation.messages), sum(counted)

    return serve


def kinds_stored(storage):
    return sorted(key.split("/")[2] for key in storage.disposable(SHARED_WORK).keys())  # noqa: SIM118


@pytest.mark.parametrize(
    ("dialect", "mode"), [("chat", "auto"), ("messages", "budget"), ("responses", "budget")]
)
async def test_another_worker_pays_only_for_what_is_new(worker, settings, dialect, mode):
    await worker(settings, FIRST, dialect, mode=mode)
    prompt, cost = await worker(settings, NEXT, dialect, mode=mode)
    alone, whole_cost = await worker(settings, NEXT, dialect, "another", mode=mode)
    assert prompt == alone and b"1921" in prompt[0]
    assert cost < whole_cost / 10


@pytest.mark.parametrize("dialect", ["chat", "messages"])
async def test_another_worker_takes_only_the_text_of_plain_messages(
    worker, tmp_path, monkeypatch, dialect
):
    settings, read, finish = Settings(data_dir=tmp_path), [], PieceReader.finish
    await worker(settings, FIRST, dialect)
    monkeypatch.setattr(PieceReader, "finish", lambda self: read.append(self) or finish(self))
    await worker(settings, NEXT, dialect)
    assert 0 < len(read) < 10


async def test_an_edited_history_gets_its_own_prompt(worker, tmp_path):
    settings = Settings(data_dir=tmp_path)
    await worker(settings, FIRST)
    for at in (0, 150):
        edited = [*NEXT[:at], user("My violin was made in 1888."), *NEXT[at + 1 :]]
        prompt, _ = await worker(settings, edited)
        alone, _ = await worker(settings, edited, tenant=f"another {at}")
        assert prompt == alone and b"1888" in prompt[0]


async def test_damaged_work_is_done_again(worker, settings, storage):
    expected, _ = await worker(settings, NEXT)
    store = storage.disposable(SHARED_WORK)
    for key in list(store.keys()):
        store.put(key, store.get(key)[:-9] + bytes(9))
    assert (await worker(settings, NEXT))[0] == expected


async def test_forgetting_a_user_erases_their_work(worker, settings, storage):
    await worker(settings, FIRST)
    await worker(settings, FIRST, user="bob")
    assert kinds_stored(storage) == ["counts", "counts", "index", "index"]
    forget(storage, "one", "ann")
    assert kinds_stored(storage) == ["counts", "index"]


@pytest.mark.parametrize(
    ("options", "headers", "expected"),
    [
        ({"archive": {"allow_opt_out": True}}, {"archive": "no-text"}, ["counts"]),
        ({"shared_work_mb": 0}, {}, []),
    ],
)
async def test_words_are_stored_only_where_that_is_allowed(
    worker, tmp_path, options, headers, expected
):
    settings = Settings(data_dir=tmp_path, **options)
    await worker(settings, FIRST, **headers)
    with Storage(settings) as storage:
        assert kinds_stored(storage) == expected
