"""Search reads all of a record, and its index changes nothing but the time."""

import asyncio
import base64
import json
import random
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest

from proxy.archive import preparing, rows
from proxy.archive.erasing import erase
from proxy.archive.filter import Filter
from proxy.archive.options import ArchiveOptions
from proxy.archive.record import Outcome
from proxy.archive.retention import prune
from proxy.archive.search import bloom, index, searching, spans
from proxy.core.errors import StoreUnavailable
from proxy.server import operations
from proxy.text.literal import Phrase
from tests.support.archive import exchanged, new_prompt, new_record, records
from tests.support.dialects import request_in
from tests.support.messages import assistant, calling, prose, result, small_talk, system, user

PDF = Path(__file__).parents[2] / "config/handbook/amendment.pdf"


@pytest.fixture
def small_spans(monkeypatch):
    """Everything that a large archive has, at a size that is quick to write."""
    monkeypatch.setattr(spans, "SIZES", (32, 8))
    monkeypatch.setattr("proxy.archive.reader._PAGE", 3)
    for name, value in (("_WORDS_PER_LANE", 20), ("_LANES_PER_SHEET", 16), ("_TOLD_APART", 48)):
        monkeypatch.setattr(bloom, name, value)


def held(storage, table):
    with storage.database.reading() as connection:
        return connection.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0]


@pytest.mark.parametrize("padding", [0, 20], ids=["small", "in pieces"])
@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
def test_every_part_is_read_and_none_of_the_json(storage, dialect, padding):
    loop = [calling(("c9", "lookup", {"order": 4471})), result("c9", json.dumps(["São\nPaulo"]))]
    messages = [system("Mind the gap"), *small_talk(padding), user("AT&T bill\nis late"), *loop]
    tool = {"name": "t", "description": prose(20 * padding) + " Opens 账本", "type": "function"}
    body = json.dumps(request_in(dialect, messages, tools=[tool])).replace("&", "\\u0026")
    record = exchanged(storage, body.encode(), "Заказ готов", dialect=dialect, session="trip-7")
    found = ["mind the gap", "at&t bill is la", "4471", "são paulo", "账 本", "заказ", "trip-7"]
    for phrase in (*found, record.id, record.id[:6].upper()):
        assert records(storage, search=phrase) == [record], phrase
    for phrase in ("content", "role", "assistant", "description", "function", "ill", record.id[:3]):
        assert not records(storage, search=phrase), phrase


def test_documents_and_thinking_are_read(storage):
    def document(kind, data):
        return {"type": "document", "source": {"type": kind, "data": data}}

    thinking = {"type": "thinking", "thinking": "Perhaps a walrus.", "signature": "sealed"}
    files = [base64.b64encode(data).decode() for data in (b"Plain file", PDF.read_bytes())]
    given = [document("text", "Return in 45 days."), *(document("base64", x) for x in files)]
    body = {"messages": [user(given), assistant([thinking])]}
    record = exchanged(storage, body, dialect="messages")
    for phrase in ("45 days", "a walrus", "plain file", "amendment"):
        assert records(storage, search=phrase) == [record], phrase
    assert not records(storage, search="sealed") + records(storage, search=files[1][:9])


def chatter(storage, count):
    """Interleaved chats, with the text that each record holds."""
    dice, chats, texts = random.Random(3), [[] for _ in range(5)], {}
    for n in range(count):
        chat = chats[n % 5]
        if len(chat) > 20:
            chat.clear()
        said = f"{prose(dice.randrange(40), n)} 订单{dice.randrange(10**4)}已发货 ref{n}x"
        chat.append(user(said))
        record = exchanged(storage, {"messages": chat}, f"Answer {n}", user=f"u{n % 5}")
        texts[record.id] = "\0".join([*(each["content"] for each in chat), f"Answer {n}"])
        chat.append(assistant(f"Answer {n}"))
    return texts


def test_the_index_finds_what_reading_everything_would(storage, small_spans):
    texts, dice = chatter(storage, 110), random.Random(4)
    for text in dice.sample(sorted(texts.values()), 30):
        words = dice.choice(text.split("\0")).split()
        start = dice.randrange(len(words))
        phrase = " ".join(words[start : start + dice.choice([1, 2, 3, 25])])[
            : dice.choice([7, 999])
        ]
        expected = [id for id, each in texts.items() if Phrase(phrase, whole=False).is_in(each)]
        assert [each.id for each in records(storage, search=phrase)] == expected
        paged, after = storage.archive.page(Filter(search=phrase), 9, None, 0)
        while after:
            more, after = storage.archive.page(Filter(search=phrase), 9, after, 0)
            paged += more
        assert [each.record.id for each in paged] == expected[::-1]
    assert held(storage, "search_indexes") == 4


def test_an_indexed_record_is_read_only_if_it_may_match(storage, small_spans, monkeypatch):
    ids, read, among = list(chatter(storage, 127)), [], searching.Search.among
    assert preparing.backlog(storage.database) == (127, 128)
    preparing.prepare(storage.database)
    assert preparing.backlog(storage.database) == (127, 0)
    monkeypatch.setattr(
        searching.Search, "among", lambda s, seqs: among(s, read.extend(seqs) or seqs)
    )
    assert not records(storage, search="walrus") and len(read) == 3
    assert [each.id for each in records(storage, search=ids[50][:8])] == [ids[50]]


def test_an_answer_that_comes_after_the_index_is_found(storage, small_spans):
    chatter(storage, 5)
    record = new_record()
    with storage.database.writing() as connection:
        seq = rows.insert(connection, record, new_prompt(["Well?"]))
    chatter(storage, 5)
    assert not records(storage, search="at last") and held(storage, "search_indexes")
    with storage.database.writing() as connection:
        rows.complete(connection, seq, record, Outcome("At last."))
    assert records(storage, search="at last") == [record]


def test_an_index_goes_with_any_of_its_text(storage, small_spans):
    chatter(storage, 70)
    preparing.prepare(storage.database)
    erase(storage.database, Filter(user="u1"))
    assert not held(storage, "search_indexes") + held(storage, "search_shards")
    assert not records(storage, search="ref6x") and records(storage, search="ref7x")
    prune(storage.database, ArchiveOptions(keep_text={"days": 1e-9}))
    assert not held(storage, "search_indexes") + held(storage, "search_shards")


def test_text_that_is_erased_while_it_is_indexed_leaves_no_index(storage, small_spans, monkeypatch):
    chatter(storage, 40)
    finish = bloom.Sheets.finish
    monkeypatch.setattr(
        bloom.Sheets, "finish", lambda s: (erase(storage.database, Filter(user="u1")), finish(s))
    )
    index.ensure_index(storage.database, range(32))
    assert not held(storage, "search_indexes") + held(storage, "search_shards")


def test_a_server_prepares_its_archive_in_a_lull(storage, settings):
    def come(count):
        with storage.database.writing() as connection:
            for _ in range(count):
                rows.insert(connection, new_record(state="complete"), None)

    chore = operations._Preparing(SimpleNamespace(storage=storage, settings=settings))
    for count in (spans.SIZES[0], 1):
        come(count)
        asyncio.run(chore.when_due())
    assert not held(storage, "search_indexes") + held(storage, "turns")
    asyncio.run(chore.when_due())
    assert (held(storage, "search_indexes"), held(storage, "turns")) == (1, spans.SIZES[0] + 1)


def test_a_search_goes_on_when_its_index_is_dropped_or_cannot_be_written(
    storage, small_spans, monkeypatch
):
    def full_disk():
        raise StoreUnavailable("The disk is full.")

    ids = list(chatter(storage, 100))
    preparing.prepare(storage.database)
    found = storage.archive.select(Filter(search="answer", user="u0"))
    newest = [listed.record.id for listed in islice(found, 5)]
    erase(storage.database, Filter(user="u1"))
    assert newest + [listed.record.id for listed in found] == ids[::5][::-1]
    monkeypatch.setattr(storage.database, "writing", full_disk)
    assert records(storage, search="ref17x")[0].id == ids[17]
