"""`stats`, `compare` and Prefix against what llama.cpp says that it read from its cache."""

import json
from itertools import pairwise

import httpx
import pytest

from tests.support.messages import assistant, prose, system, user

pytestmark = pytest.mark.live

TURNS = 12


def billed(answer):
    """By the server's own timings, and not the usage that the proxy reads."""
    return answer["timings"]["prompt_n"] + answer["timings"]["cache_n"] / 10


def converse(ask):
    """The answers of one chat, in which each is sent back with the next question."""
    history, answers = [system(prose(150, "rules"))], []
    for turn in range(TURNS):
        history.append(user(prose(80, turn)))
        answers.append(ask(history))
        history.append(assistant(answers[-1]["choices"][0]["message"]["content"]))
    return answers


def test_the_figures_agree_with_the_servers_counts(llama, start_live_proxy):
    proxy, fields, replies = start_live_proxy(), {"model": "smol", "max_tokens": 24}, []

    def ask_the_proxy(messages):
        replies.append(proxy.chat(messages, fields, mode="window", budget=900))
        return replies[-1].response.json()

    def ask_directly(messages):
        # Without a cache for the first, as the other chat has left its opening there.
        body = {**fields, "messages": messages, "cache_prompt": len(messages) > 2}
        url = f"{llama.url}/chat/completions"
        return httpx.post(url, json=body, timeout=600, trust_env=False).json()

    answers = converse(ask_the_proxy)
    real, untouched = list(map(billed, answers)), list(map(billed, converse(ask_directly)))
    total = json.loads(proxy.command("stats", "--json"))["total"]
    assert total["sent_tokens"] < 0.8 * total["received_tokens"]
    compared = json.loads(proxy.command("compare", "--modes", "full,window", "-n", "8", "--json"))
    diffs = [proxy.command("diff", one.id, two.id, "--json") for one, two in pairwise(replies)]
    figures = {
        "billed": (total["billed_tokens"], sum(real)),
        "untouched": (total["untouched_billed_tokens"], sum(untouched)),
        "compare, full": (compared["full"]["billed_tokens"], sum(untouched[-8:])),
        "compare, window": (compared["window"]["billed_tokens"], sum(real[-8:])),
        "prefix": (
            sum(json.loads(diff)["cache"]["expected"] for diff in diffs),
            sum(answer["timings"]["cache_n"] for answer in answers[1:]),
        ),
    }
    ratios = {name: round(said / counted, 3) for name, (said, counted) in figures.items()}
    assert ratios == pytest.approx(dict.fromkeys(ratios, 1), abs=0.05)
