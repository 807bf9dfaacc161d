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


def test_the_figures_agree_with_the_servers_counts(llama, start_live_proxy):
    proxy, fields = start_live_proxy(), {"model": "smol", "max_tokens": 24}
    history, requests, replies = [system(prose(150, "rules"))], [], []
    for turn in range(TURNS):
        history.append(user(prose(80, turn)))
        requests.append(list(history))
        replies.append(proxy.chat(history, fields, mode="window", budget=900))
        history.append(assistant(replies[-1].response.json()["choices"][0]["message"]["content"]))
    answers = [reply.response.json() for reply in replies]
    proxy.record(replies[-1].id)

    def ask_directly(messages):
        # Without a cache for the first, as the run above has left its opening there.
        body = {**fields, "messages": messages, "cache_prompt": len(messages) > 2}
        url = f"{llama.url}/chat/completions"
        return httpx.post(url, json=body, timeout=600, trust_env=False).json()

    real, untouched = list(map(billed, answers)), [billed(ask_directly(each)) for each in requests]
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
