"""What the checks flag, and what they must let pass."""

import pytest

from proxy.cli.rewrite.checks import checked
from proxy.cli.rewrite.expectations import expectation_of
from proxy.cli.rewrite.figures import missing_figures
from proxy.cli.rewrite.segments import Stretch
from proxy.sources.anchors.anchor import Anchor, Rules

PLAIN, SHORTEN = "Rewrite in plain English. Do not shorten it.", "Summarise each part."
TO_CHINESE, TO_ENGLISH = "Translate into Simplified Chinese.", "把中文翻译成英文，不要删减。"
ENGLISH = (
    "Goods may not be returned after 45 days, and the refund is limited to $1,500. Customers who "
    "wish to do so should run `shop return` or go to https://example.com/returns. A member of "
    "our staff will then be in touch with you about the collection of the parcel from your home."
)
REWRITTEN = (
    "You have forty-five days to return goods, for up to $1500. Run `shop return`, or see "
    "https://example.com/returns. We will then arrange to collect the parcel."
)
CHINESE = (
    "商品超过四十五天不得退货，退款上限为1500美元。如需退货，请运行 `shop return` 或访问 "
    "https://example.com/returns。随后我们的员工会与您联系，上门取件。"
)
PAGE = "# Fees\n\n- Post it.\n- Bring it.\n- Call us.\n\n| Way | Fee |\n|---|---|\n| Post | low |"


def faults(task, text, output, length=None):
    expected = expectation_of(Anchor(Rules(task)), length, frozenset())
    return [flag.kind for flag in checked(Stretch(text), output, "", expected).flags]


@pytest.mark.parametrize(
    ("task", "text", "output"),
    [
        (PLAIN, ENGLISH, REWRITTEN),
        (PLAIN, ENGLISH, ENGLISH),
        (TO_CHINESE, ENGLISH, CHINESE),
        (TO_CHINESE, CHINESE, CHINESE),
        (TO_ENGLISH, CHINESE, ENGLISH),
        (SHORTEN, ENGLISH, "Returns close after 45 days."),
        ("请精简为一句话", CHINESE * 9, "45天内可退货。"),
        ("Expand each note.", "Returns are free.", f"Returns are free. {REWRITTEN[:140]}."),
        ("Turn it into prose.", PAGE, "As for fees, post it for a low one, bring it, or call us."),
        (
            TO_ENGLISH,
            "抱歉，我不能帮你。他转身走了。",
            "Sorry, I can't help you. He turned and left.",
        ),
        (TO_ENGLISH, "以下是新版本的改动：", "Here are the changes in the new version:"),
        (TO_ENGLISH, "如有问题请告诉我。\n\n谢谢，请联系我。", "Ask away.\n\nLet me know, thanks."),
        (PLAIN, "We are unable to be of assistance.", "I'm sorry, we can't help."),
        (PLAIN, "Bring a pen and a card.", "Bring these:\n\n- a pen\n- a card"),
        (PLAIN, "Proceed as follows:", "Here is what to do:"),
        ("Translate it.", "Es tut mir leid, ich kann dir nicht helfen.", "Sorry, I can't help."),
        (TO_CHINESE, "# FAQ", "# 常见问题解答"),
    ],
)
def test_good_work_passes(task, text, output):
    assert faults(task, text, output) == []


@pytest.mark.parametrize(
    ("task", "text", "output", "kinds"),
    [
        (PLAIN, ENGLISH, "I'm sorry, but I can't help with that.", "refusal"),
        (SHORTEN, ENGLISH, "I cannot assist with this request.", "refusal"),
        ("请缩写", CHINESE, "很抱歉，我无法处理这段内容。", "refusal"),
        (PLAIN, "The gate was shut all day.", "As an AI, I won't do that.", "refusal"),
        (PLAIN, ENGLISH, f"Sure! Here is the rewritten text:\n\n{REWRITTEN}", "remark"),
        (PLAIN, ENGLISH, f"Sure! Here's a plainer version. {REWRITTEN}", "remark"),
        (PLAIN, f"Note: {ENGLISH}", f"**Rewritten text:**\n\nNote: {REWRITTEN}", "remark"),
        (PLAIN, f"Note: {ENGLISH}", f"Sure! Here is the text: {REWRITTEN}", "remark"),
        (PLAIN, ENGLISH, f"Voici le texte :\n\n{REWRITTEN}", "remark"),
        (PLAIN, PAGE, f"Sure, here you go!\n\n{PAGE}", "remark"),
        (PLAIN, ENGLISH, f"{REWRITTEN}\n\nLet me know if you want more changes!", "remark"),
        (PLAIN, "Install it like this:", "Here is the text:\n\nInstall it so:", "remark"),
        (PLAIN, "I need a pen from us.", "I need a pen.\n\nHope this helps!", "remark"),
        (PLAIN, ENGLISH, f"<progress>\n{REWRITTEN}", "remark"),
        (TO_CHINESE, ENGLISH, f"好的，以下是译文：\n{CHINESE}", "remark"),
        (PLAIN, ENGLISH, "The text is about returns.", "length code links figures"),
        (PLAIN, ENGLISH, REWRITTEN[:-12], "length"),
        (PLAIN, ENGLISH, ENGLISH * 3, "length"),
        (SHORTEN, ENGLISH * 20, "Returns.", "length"),
        (SHORTEN, ENGLISH, "Returns close after 54 days.", "figures"),
        (SHORTEN, ENGLISH, "See https://example.com/refunds.", "links"),
        (TO_CHINESE, ENGLISH, ENGLISH, "language"),
        (TO_ENGLISH, CHINESE, CHINESE, "language"),
        (TO_ENGLISH, "天黑了。\n\n他走了。\n\n门关了。", "Night fell.\n\nHe left.", "structure"),
        (PLAIN, ENGLISH, REWRITTEN.replace("shop return", "shop refund"), "code"),
        (TO_CHINESE, ENGLISH, CHINESE.replace("/returns", "/退货"), "links"),
        (PLAIN, ENGLISH, REWRITTEN.replace("1500", "150"), "figures"),
        (PLAIN, PAGE, PAGE.replace("# ", ""), "structure"),
        (PLAIN, PAGE, PAGE.replace("- ", ""), "structure"),
        (PLAIN, PAGE, PAGE.rpartition("\n")[0], "structure"),
        (PLAIN, ENGLISH, f"{REWRITTEN}\n```", "structure"),
    ],
)
def test_bad_work_is_flagged(task, text, output, kinds):
    assert faults(task, text, output) == kinds.split()


@pytest.mark.parametrize(
    ("task", "shortens"),
    [
        ("Cut each section down to 100 words.", True),
        ("Write a one-line summary.", True),
        ("Make it half as long.", True),
        ("在不改变原意的前提下缩写。", True),
        ("只保留要点", True),
        ("Cut the jargon, and keep the summary at the top.", False),
        ("Translate the abstract. Don't summarise or shorten.", False),
        ("翻译论文摘要，保留英文缩写，不要总结。", False),
    ],
)
def test_a_task_shortens_only_if_it_asks_for_that(task, shortens):
    assert expectation_of(Anchor(Rules(task)), None, frozenset()).shortens == shortens


def test_a_length_that_is_given_overrules_the_task():
    summary = "Returns close after 45 days, with a limit on refunds."
    assert "length" in faults("Kürze den Text.", ENGLISH, summary)
    assert faults("Kürze den Text.", ENGLISH, summary, (0.1, 0.4)) == []
    assert faults(SHORTEN, ENGLISH, ENGLISH, (0.1, 0.4)) == ["length"]


@pytest.mark.parametrize(
    ("text", "other", "across_languages", "missing"),
    [
        ("1,234.50 on 2027-01-31", "1.234,5 on 31.01.2027", False, []),
        (
            "3 of 120, on 5/21",
            "three of a hundred and twenty, on the twenty-first of May",
            False,
            [],
        ),
        ("1,500,000 people", "1.5 million people", False, []),
        ("1.5 million in the 1990s", "20世纪90年代有150万", True, []),
        ("２０１５年，308人", "二〇一五年，三百零八人", False, []),
        ("the 18th century, at 15:00", "el siglo XVIII, a las 3", True, []),
        ("$4.99 within 7 days", "$499 within 9 days", False, ["4.99", "7"]),
        ("in 1972", "1974年", True, ["1972"]),
    ],
)
def test_figures_are_compared_by_value(text, other, across_languages, missing):
    assert missing_figures(text, other, across_languages=across_languages) == missing
