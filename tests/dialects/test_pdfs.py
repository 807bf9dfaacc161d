"""A PDF inside a request, in each dialect."""

import base64
import json
import threading

import pytest

from proxy.core.protocols import Counted
from proxy.core.threads import offload
from proxy.dialects import pdfs
from proxy.dialects.registry import DIALECTS
from tests.support.dialects import PATHS, planned_in, request_in, view
from tests.support.files import pdf, report, scan
from tests.support.messages import MODEL, assistant, calling, prose, result, user
from tests.support.planning import MODELS

FACTS = {87: "The Tromso depot lost 412 pallets.", 31: "The auditor was Ms Okafor."}
REPORT = report(120, FACTS)
MEMO = pdf(["Lunch is at noon."], ["Bring a hat."], ["No dogs."])
PICTURE_OF_A_PAGE = {"chat": 765, "responses": 765, "messages": 1600}

every_dialect = pytest.mark.parametrize("dialect", PATHS)


def attached(dialect, data, name="report.pdf"):
    encoded = base64.b64encode(data).decode()
    if dialect == "messages":
        source = {"type": "base64", "media_type": "application/pdf", "data": encoded}
        return {"type": "document", "source": source, "title": name}
    file = {"filename": name, "file_data": f"data:application/pdf;base64,{encoded}"}
    return {"type": "file", "file": file} if dialect == "chat" else {"type": "input_file", **file}


def said(dialect, text):
    return {"type": "input_text" if dialect == "responses" else "text", "text": text}


def turns_of(body):
    return body.get("messages") or body["input"]


def asking(dialect, *parts, later=()):
    """A request whose first message has these texts and PDFs."""
    body = request_in(dialect, [user(""), *later])
    turns_of(body)[0]["content"] = [
        said(dialect, part) if isinstance(part, str) else attached(dialect, part) for part in parts
    ]
    return body


def fitted(dialect, body, mode, budget=None):
    planned = planned_in(dialect, body, mode, budget)
    return planned.plan, planned.body


def sent_text(dialect, body):
    return "\n".join(message.text for message in view(dialect, body).messages)


@every_dialect
def test_it_is_counted_by_its_pages_and_text(dialect):
    for data, pages, words in ((MEMO, 3, 9), (REPORT, 120, 120 * 250), (scan("", ""), 2, 0)):
        text = view(dialect, asking(dialect, data)).tokens - pages * PICTURE_OF_A_PAGE[dialect]
        assert words <= text <= 2 * words + 50
    assert 1600 < view(dialect, asking(dialect, b"%PDF-1.7 and no more")).tokens < 1650


@every_dialect
def test_one_that_fits_is_left_alone(dialect):
    body = asking(dialect, MEMO, "When is lunch?")
    plan, sent = fitted(dialect, body, "deep")
    assert (sent, plan.warnings) == (body, ())


@every_dialect
def test_its_whole_text_is_sent_if_that_fits(dialect):
    body = asking(dialect, "Read this.", MEMO, "When is lunch?")
    turns_of(body)[0]["content"][1]["cache_control"] = {"type": "ephemeral"}
    plan, sent = fitted(dialect, body, "deep", 2000)
    first, text, last = turns_of(sent)[0]["content"]
    assert (first, last) == (said(dialect, "Read this."), said(dialect, "When is lunch?"))
    assert (text["type"], text["cache_control"]) == (first["type"], {"type": "ephemeral"})
    assert text["text"].startswith("The text of report.pdf (pages: 3).")
    assert text["text"].endswith("# Page 3\n\nNo dogs.\n")
    assert plan.tokens == view(dialect, sent).tokens
    assert "only their text is used" in plan.warnings[0]


@every_dialect
@pytest.mark.parametrize(
    "question", ["What does page 87 say?", "第87页讲了什么？", "How many pallets were lost?"]
)
def test_a_question_gets_its_passage(dialect, question):
    for parts in ((REPORT, question), (question, REPORT)):
        plan, sent = fitted(dialect, asking(dialect, *parts), "deep", 2000)
        text = sent_text(dialect, sent)
        assert FACTS[87] in " ".join(text.split())
        assert question in text
        assert view(dialect, sent).tokens <= plan.tokens <= 2000


@every_dialect
@pytest.mark.parametrize("question", ["Who was the auditor?", "And what is on page 31?"])
def test_a_later_question_gets_its_passage_too(dialect, question):
    body = asking(dialect, REPORT, "Read this.", later=[assistant("Done."), user(question)])
    _, sent = fitted(dialect, body, "deep", 3000)
    assert FACTS[31] in sent_text(dialect, sent)
    assert view(dialect, sent).tokens <= 3000


@every_dialect
def test_a_scan_beside_it_stays_a_pdf(dialect):
    picture = scan("")
    body = asking(dialect, picture, REPORT, "Who was the auditor?")
    plan, sent = fitted(dialect, body, "deep", 4000)
    assert turns_of(sent)[0]["content"][0] == attached(dialect, picture)
    assert FACTS[31] in sent_text(dialect, sent)
    assert view(dialect, sent).tokens <= 4000
    assert "text is missing from report.pdf (scanned, with no text)" in plan.warnings


@every_dialect
def test_a_scan_that_passes_only_the_cap_goes_as_it_came(dialect):
    for words in ((), (prose(600),)):
        body = asking(dialect, scan(*[""] * 45), *words)
        assert turns_of(fitted(dialect, body, "deep")[1]) == turns_of(body)


@every_dialect
def test_auto_opens_it_only_when_it_does_not_fit(dialect):
    body = asking(dialect, report(40, FACTS), "Who was the auditor?")
    assert not fitted(dialect, body, "auto")[0].opened_pdfs
    assert FACTS[31] in sent_text(dialect, fitted(dialect, body, "auto", 2000)[1])


@pytest.mark.parametrize(("dialect", "field"), [("messages", "content"), ("responses", "output")])
def test_a_tools_pdf_is_read_as_text_once_it_cannot_fit(dialect, field):
    body = request_in(
        dialect, [user("When is lunch?"), calling(("c", "read", {})), result("c", "")]
    )
    last = turns_of(body)[-1]
    (last["content"][0] if dialect == "messages" else last)[field] = [attached(dialect, MEMO)]
    assert planned_in(dialect, body, "deep").body == body
    assert "Lunch is at noon." in sent_text(dialect, planned_in(dialect, body, "deep", 2000).body)


def test_its_text_is_counted_though_another_worker_has_counted_the_message():
    request = DIALECTS["chat"].parse(json.dumps(asking("chat", pdf([prose(200, 5)]))).encode())
    counts = {request.digests[0]: [Counted(1000, 1000, 0)]}
    reading = DIALECTS["chat"].reading(request, MODELS.named(MODEL), lambda: counts).run()
    assert reading.conversation[0].pdfs.as_text.tokens > 200


async def test_even_a_small_one_is_read_off_the_event_loop(monkeypatch):
    threads, extract = [], pdfs.extract

    def watched(*given):
        threads.append(threading.current_thread())
        return extract(*given)

    monkeypatch.setattr(pdfs, "extract", watched)
    request = DIALECTS["chat"].parse(json.dumps(asking("chat", pdf(["Tiny."]))).encode())
    await offload(*DIALECTS["chat"].reading(request, MODELS.named(MODEL)))
    assert threads
    assert threading.current_thread() not in threads


def test_over_http_it_is_fitted_explained_and_replayed(start_proxy, upstream):
    proxy = start_proxy()
    for dialect in ("messages", "responses", "chat"):
        path = PATHS[dialect]
        body = json.dumps(asking(dialect, REPORT, "What does page 87 say?")).encode()
        assert proxy.post(body, path, mode="full").forwarded == body
        assert proxy.post(body, path, mode="window", budget=2000).status == 400
        reply = proxy.post(body, path, mode="deep", budget=2000)
        assert b"412 pallets" in reply.forwarded
        assert "only their text is used" in reply.headers["x-context-warning"]

    proxy.record(reply.id)
    for options in ((), ("--budget", "2000")):
        proxy.command("replay", reply.id, *options)
        assert upstream.calls[-1].body == reply.forwarded
    traced = json.loads(proxy.command("why", reply.id, "Ms Okafor", "--json"))
    assert (traced["received"], traced["sent"]) == (True, False)
    assert FACTS[87] in proxy.command("show", reply.id, "--section", "88")

    scanned = json.dumps(asking("chat", scan("", "", ""), "Who signed?")).encode()
    refusal = proxy.post(scanned, mode="deep", budget=2000).error["message"]
    assert "report.pdf (scanned, with no text)" in refusal
