"""Long texts in earlier messages, in tool results and, for `deep`, in the newest message."""

import re

import pytest

from tests.support.messages import (
    assistant,
    calling,
    faults,
    prose,
    result,
    small_talk,
    text_of,
    tokens,
    user,
    whole_text,
)
from tests.support.planning import planned

TITLES = ["Scope", "Payment", "Delivery", "Warranty", "Refunds", "Privacy", "Disputes", "Notice"]
FACTS = {"Payment": "The fee is $4,200 a month.", "Refunds": "A refund takes 14 days to arrive."}
SECTIONS = [
    f"## {title}\n\n{prose(240, title)}\n\n{FACTS.get(title, 'Nothing more.')}\n\n"
    for title in TITLES
]
CONTRACT = "".join(SECTIONS) + prose(3000) + "\n"


def after_contract(question, budget, gap=0):
    messages = [user(CONTRACT), assistant("Got it."), *small_talk(gap), user(question)]
    sent = planned(messages, "budget", budget).sent
    assert tokens(sent) <= budget
    assert not faults(sent)
    return sent


def test_a_document_appears_at_the_level_that_fits():
    levels = (after_contract("Hm?", budget, 60) for budget in (500, 1000, 3000))
    one_line, outline, figures = (text_of(sent[0]).partition("</documents>")[0] for sent in levels)
    assert re.search(r"Document [0-9a-f]{8} \(\d+ sections\): Scope\n$", one_line)
    assert outline.endswith("§7 Disputes\n§8 Notice\n")
    assert "§2 | $4,200 | The fee is $4,200 a month" in figures


def test_the_overview_does_not_depend_on_the_question():
    assert after_contract("What is the fee?", 2000)[0] == after_contract("Refunds?", 2000)[0]


@pytest.mark.parametrize("gap", [0, 40])
def test_the_passage_for_the_question_comes_with_its_document_and_section(gap):
    sent = after_contract("How long does a refund take?", 1500, gap)
    name = re.search(r"Document ([0-9a-f]{8})", text_of(sent[0]))[1]
    assert f"document {name}" in text_of(sent[-1])
    assert "§5" in text_of(sent[-1])
    assert FACTS["Refunds"] in text_of(sent[-1])


@pytest.mark.parametrize(
    "question",
    ["Quote §4.", "What does section 4 say?", "第4节说了什么？", "Show me the Warranty."],
)
def test_a_section_that_is_asked_for_comes_back_verbatim(question):
    assert SECTIONS[3].strip() in text_of(after_contract(question, 1200, 40)[-1])


def test_a_text_s_own_section_numbers_win():
    text = "# Lease\n\nBetween us.\n\n" + "".join(
        f"## {number}. Clause\n\n{prose(300, number)}\n\n" for number in range(1, 9)
    )
    sent = planned([user(text), assistant("OK."), user("Read me section 3.")], "budget", 700).sent
    assert prose(300, 3) in text_of(sent[-1])


@pytest.mark.parametrize(
    "question", ["Summarise this.", "What are the key points?", "请总结一下这篇文章"]
)
def test_a_question_about_the_whole_gets_even_coverage(question):
    text = "".join(f"# Part {n}\n\nOpening{n}. {prose(400, n)}\n\n" for n in range(12))
    earlier = planned([user(text), assistant("OK."), user(question)], "budget", 2000).sent
    newest = planned([user(f"{question}\n\n{text}")], "deep", 2000).sent
    for sent in (earlier, newest):
        assert all(f"Opening{n}." in whole_text(sent) for n in range(12))


@pytest.mark.parametrize("row", ["| {} | {} | {} |", "{},{},{}", '{};"{}; boxed";{}', "{}\t{}\t{}"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_table_row_comes_whole_and_with_its_header(row, end):
    rows = [row.format(f"item{n}", n * 7, f"shelf{n % 9}") for n in range(900)]
    header = row.format("name", "stock", "place")
    table = end.join([header, *rows])
    sent = planned([user(table), assistant("OK."), user("Where is item512?")], "budget", 600).sent
    lines = text_of(sent[-1]).splitlines()
    assert lines.index(header) < lines.index(rows[512])


def test_under_pressure_the_largest_overview_steps_down():
    def listing(*others):
        messages = []
        for text in (CONTRACT, *others):
            messages += [user(text), assistant("OK.")]
        sent = planned([*messages, *small_talk(30), user("Well?")], "budget", 1900).sent
        return text_of(sent[0]).partition("</documents>")[0]

    assert "Key figures" in listing()
    crowded = listing(*(f"# Note {n}\n\n{prose(1200, n)}" for n in range(3)))
    assert "Key figures" not in crowded
    assert crowded.count("\nDocument ") == 4
    assert "§1 Note 2" in crowded


def test_summarising_the_newest_document_brings_no_older_one_back():
    messages = [user(CONTRACT), assistant("OK."), *small_talk(20)]
    sent = planned([*messages, user(f"Summarise this.\n\n{prose(1200)}")], "budget", 3000).sent
    assert "<earlier>" not in whole_text(sent)


def test_an_earlier_result_of_the_loop_keeps_what_bears_on_the_task():
    messages = [
        user("Find out how long a refund takes."),
        *(calling(("a", "read", {})), result("a", CONTRACT)),
        *(calling(("b", "read", {})), result("b", "No more files.")),
    ]
    sent = planned(messages, "budget", 2500).sent
    assert FACTS["Refunds"] in text_of(sent[2])
    assert sent[3:] == messages[3:]
    assert tokens(sent) <= 2500


INSTRUCTION = "Please say how long a refund takes.\n\nRules:\n- Be brief.\n- Quote the text."


@pytest.mark.parametrize(
    "layout",
    [
        INSTRUCTION + "\n\n{}",
        "{}\n" + INSTRUCTION,
        "Here is our contract:\n\n{}\nHow long does a refund take?\n\nThanks!",
        "{}How long does a refund take?",
        "Wie lange dauert ein Refund, bitte kurz.\n\n{}",
    ],
)
def test_deep_keeps_the_instruction_whole_wherever_it_stands(layout):
    outcome = planned([user(layout.format(CONTRACT))], "deep", 900)
    text, (before, after) = text_of(outcome.sent[0]), layout.split("{}")
    assert text.startswith(before.strip())
    assert text.endswith(after.strip())
    assert FACTS["Refunds"] in text
    assert tokens(outcome.sent) <= 900
    assert "shortened" in outcome.plan.warnings[0]


def test_deep_keeps_the_last_exchange_and_other_parts():
    picture = {"type": "image_url", "image_url": {"url": "data:,", "detail": "low"}}
    parts = [{"type": "text", "text": text} for text in (CONTRACT, "What is the fee?")]
    history = [user("Hello."), assistant("Hello.")]
    sent = planned([*history, user([picture, *parts])], "deep", 1500).sent
    assert sent[:2] == history
    assert sent[2]["content"][0] == picture
    assert FACTS["Payment"] in text_of(sent[2])


def test_other_modes_refuse_and_point_to_deep(proxy):
    reply = proxy.chat([user(CONTRACT + "\nWhat is the fee?")], mode="budget", budget=1000)
    assert (reply.status, reply.error["code"]) == (400, "context_length_exceeded")
    assert "`deep`" in reply.error["message"]


def test_the_original_stays_readable(proxy):
    reply = proxy.chat([user(CONTRACT + "\nWhat is the fee?")], mode="deep", budget=1000)
    name = re.search(r"Document ([0-9a-f]{8})", whole_text(reply.sent))[1]
    proxy.record(reply.id)
    assert proxy.command("show", reply.id, "--section", "4").strip() == SECTIONS[3].strip()
    assert proxy.command("show", name, "--section", "all").strip() == CONTRACT.strip()
    assert f"Document {name}\n§1 Scope\n§2 Payment" in proxy.command("show", reply.id, "--section")
    refused = proxy.run("show", name, "--section", "99")
    assert refused.returncode
    assert b"a number from 1 to" in refused.stderr
