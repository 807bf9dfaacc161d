import json
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from benchmarks.answers import estimate, score
from tests.support.messages import assistant, small_talk, user
from tests.support.upstream import completion

FACT = "The spare key is under the blue flowerpot."
CASE = {
    "messages": [user(FACT), assistant("Noted."), *small_talk(60)],
    "questions": [
        {
            "question": "Where is the spare key?",
            "answer": "the blue flowerpot",
            "category": "place",
        },
        {"question": "Who has no answer?"},
    ],
}


@pytest.fixture
def run(tmp_path, upstream):
    file = tmp_path / "cases.jsonl"
    file.write_text(json.dumps(CASE))
    command = [sys.executable, "-m", "benchmarks.answers", file, "--budget", "500"]
    command += ["--upstream", upstream.url, "--model", "reader", "--cache", tmp_path / "kept"]
    root = Path(__file__).parents[2]
    return lambda: subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)


def test_each_method_is_scored_and_a_rerun_asks_nothing(run, upstream):
    async def read(call):
        return completion(FACT if FACT.encode() in call.body else "Somewhere blue.")

    upstream.respond = read
    report = run().stdout
    rows = [row.split() for row in report.splitlines()[1:]]
    scores = {row[2]: row[3] for row in rows if row[:2] == ["place", "1"]}
    assert scores == {"BM25": "1.00", "window": "0.50", "budget": "1.00"}
    assert run().stdout == report and len(upstream.calls) == 3


def test_a_refusal_is_named_and_not_kept(run, upstream, tmp_path):
    async def refuse(call):
        return web.json_response({"error": {"message": "No such model."}}, status=404)

    upstream.respond = refuse
    outcome = run()
    assert outcome.returncode == 1 and outcome.stderr.strip().endswith("No such model.")
    assert not (tmp_path / "kept").exists()


def test_a_score_counts_words_in_any_script():
    assert score("The 7th of May, 2023", "on 7 May") == 2 / 5
    assert score("蓝色花盆", "在花盆下面") == 0.5


def test_an_estimate_has_its_interval():
    assert estimate([0, 1] * 50) == "0.50 ± 0.10"
