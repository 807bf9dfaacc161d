import json
from itertools import pairwise

import pytest

from tests.support.generated import requests_of
from tests.support.messages import assistant, user

pytestmark = pytest.mark.live

PLACES = ["Lisbon", "Oslo", "Kyoto", "Quito", "Cairo", "Perth", "Turin", "Lima", "Riga", "Hanoi"]


def trip():
    for day in range(1, 31):
        place = PLACES[day % len(PLACES)]
        yield user(f"On day {day} we will be in {place}. Please note a hotel near the station.")
        yield assistant(f"Noted: day {day} is in {place}, with a hotel close to the main station.")


def test_a_real_model_summarises_and_its_cache_is_reused_between_cuts(start_live_proxy):
    steps = [{"cut": {"reserve": 0.45}}, {"summary": {"background": False, "wait": 300}}]
    proxy = start_live_proxy(config={"modes": {"summary": {"steps": steps}}})
    create = proxy.sdk(mode="summary", budget=900).chat.completions.create
    for messages in requests_of(list(trip())):
        create(model="smol", messages=messages, max_tokens=2)
    proxy.record("last")
    records = map(json.loads, proxy.command("export").splitlines())
    requests = [record for record in records if record["origin"] == "request"]

    summaries = {
        d["parts"][0] for r in requests for d in r["plan"] if d.get("section") == "summary"
    }
    assert summaries

    cuts = 0
    for before, after in pairwise(requests):
        if after["sent"]["messages"][0] == before["sent"]["messages"][0]:
            assert after["response"]["timings"]["cache_n"] >= before["input_tokens"] - 5
        else:
            cuts += 1
    assert 1 <= cuts <= 6
