import json

from click.testing import CliRunner

from benchmarks.recall import main
from tests.support.messages import assistant, small_talk, user

FACT = "The spare key is under the blue flowerpot."
CASE = {
    "messages": [user(FACT), assistant("Noted."), *small_talk(60)],
    "questions": [{"question": "Where is the spare key?", "evidence": [FACT]}],
}


def run(tmp_path, text):
    (tmp_path / "cases.jsonl").write_text(text, "utf-8", newline="")
    return CliRunner().invoke(main, [str(tmp_path / "cases.jsonl"), "--budget", "500"])


def test_each_method_gets_a_row(tmp_path):
    rows = run(tmp_path, f"\ufeff{json.dumps(CASE)}\r\n\r\n").output.splitlines()[1:]
    scores = {row.split()[2]: row.split()[-1] for row in rows}
    assert scores == {"window": "0.000", "BM25": "1.000", "ctxmode": "1.000"}


def test_a_faulty_line_is_named(tmp_path):
    outcome = run(tmp_path, f"{json.dumps(CASE)}\n{json.dumps({'messages': CASE['messages']})}")
    assert outcome.exit_code == 1
    assert "line 2" in outcome.output
    assert "questions" in outcome.output
