"""`budget` keeps what decides an answer, even when it shares no word with the question."""

from itertools import pairwise

import pytest

from tests.support.layouts import listing
from tests.support.messages import assistant, faults, prose, text_of, tokens, user, whole_text
from tests.support.planning import planned

QUESTION = user("How far is the moon?")


def lecture(turns, seed=0, asked=12):
    """Turns in which the model says far more than the person."""
    messages = []
    for n in range(turns):
        messages += [user(f"{prose(asked, f'{seed}u{n}')}?"), assistant(prose(300, f"{seed}a{n}"))]
    return messages


def after(*exchanges, asked=12):
    messages = lecture(3)
    for n, (said, answer) in enumerate(exchanges):
        messages += [user(said), assistant(answer), *lecture(8, n + 1, asked)]
    return [*messages, *lecture(70, "rest", asked)]


def section(outcome):
    return next(each.parts[0] for each in outcome.plan.inserts if each.section == "words")


def test_all_that_the_person_said_stays_in_order_when_it_fits():
    said = ["Ich fahre einen Skoda.", "Taxi was 42.", "私は猫を飼っています。", "Make it Thursday."]
    outcome = planned([*after(*((each, "Noted.") for each in said)), QUESTION], "budget")
    places = [section(outcome).index(each) for each in said]
    assert places == sorted(places)
    assert text_of(outcome.sent[0]).startswith("<said>") and not faults(outcome.sent)


@pytest.mark.parametrize("mode", ["budget", "summary", "auto"])
@pytest.mark.parametrize(
    "said",
    [
        "From now on, reply in French.",
        "Please never use bullet points.",
        "Keep your answers under fifty words.",
        "My daughter is allergic to sesame.",
        "以后请用粤语回答。",
        "我对花生过敏。",
    ],
)
def test_an_instruction_or_a_danger_stays_in_a_small_room(mode, said):
    received = [*after((said, prose(300)), asked=60), QUESTION]
    assert said in whole_text(planned(received, mode, 2000).sent)


@pytest.mark.parametrize("mode", ["budget", "summary"])
@pytest.mark.parametrize(
    "said", ["Use metric units.", "Ich habe eine Nussallergie.", "敬語は不要です。"]
)
def test_what_the_model_only_acknowledged_stays_whatever_its_wording(mode, said):
    received = [*after((said, "Very well, I will bear that in mind."), asked=60), QUESTION]
    assert said in whole_text(planned(received, mode, 2000).sent)


def test_facts_come_before_questions_when_not_all_fit():
    fact = "I drive a 2017 Skoda."
    outcome = planned([*after((fact, prose(300)), asked=200), QUESTION], "budget", 8000)
    assert fact in section(outcome) and tokens(outcome.sent) <= 8000


def test_code_and_a_clients_blocks_are_not_the_persons_words():
    said = (
        f"<context>\nRetrieved text.\n</context>\nHere it is.\n```\n{listing('x', 5)}\n```\nFix it."
    )
    text = section(
        planned([*after((said, "Shall I go on?"), ("yes", "Done.")), QUESTION], "budget")
    )
    assert "- Here it is. … Fix it." in text and "Retrieved" not in text


def test_the_section_grows_only_at_its_end_and_only_at_a_cut():
    messages = lecture(130)
    outcomes = [planned(messages[:end], "budget") for end in range(141, 260, 2)]
    for before, following in pairwise(outcomes):
        assert section(following).startswith(section(before).removesuffix("\n</said>"))
        if before.plan.cuts == following.plan.cuts:
            assert following.sent[: len(before.sent) - 1] == before.sent[:-1]


def script(version):
    names = ("net", "tax", "gross", "refunds", "credit", "balance")
    lines = [f"def {name}(rows):\n    return sum(row['{name}'] for row in rows)" for name in names]
    return "```python\n" + "\n".join([f"RATE = {version}", *lines]) + "\n```"


def letter(day):
    return (
        "Dear Ms Okafor, thank you for showing me the flat on Mill Lane last week. I would like to "
        f"take it from {day}, for twelve months. My employer will send a reference, and the "
        "deposit can be paid at once. Could you tell me whether the garage is part of the lease, "
        "and who looks after the shared stairs? With best wishes, Tom"
    )


@pytest.mark.parametrize(
    ("work", "first", "last"),
    [
        (script, "Write a script that totals my invoices.", "Add a year to the invoice script."),
        (letter, "Draft a note to my landlady.", "Make the note to my landlady more formal."),
    ],
)
def test_revised_work_comes_back_whole_in_its_newest_version(work, first, last):
    versions = [(first, work(1)), ("Change that.", work(2)), ("And again.", work(3))]
    text = whole_text(planned([*after(*versions), user(last)], "budget", 6000).sent)
    assert work(3) in text and work(1) not in text


REPORT = "\n\n".join(prose(100, n) for n in range(250))


@pytest.mark.parametrize("mode", ["budget", "window", "summary", "deep", "auto"])
def test_a_text_that_was_just_given_stays_whole_over_the_cap(mode):
    received = [*lecture(70), user(REPORT), assistant("I have read it."), user("Translate it.")]
    assert REPORT in whole_text(planned(received, mode).sent)


def test_a_given_text_that_cannot_fit_fills_the_room_with_a_warning():
    outcome = planned([user(REPORT), assistant("Read."), user("Proofread it.")], "budget", 8000)
    assert 7000 < tokens(outcome.sent) <= 8000
    assert "just given does not fit whole" in outcome.plan.warnings[0]
