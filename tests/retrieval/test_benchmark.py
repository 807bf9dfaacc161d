import json

from click.testing import CliRunner

from benchmarks import fit_weights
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


def test_the_fit_finds_which_side_holds_the_evidence(tmp_path):
    messages, questions = [], []
    for number in range(30):
        answer = f"It went to shelf {number + 100}."
        messages += [user(f"Where did box{number} go?"), assistant(answer), *small_talk(2, number)]
        questions.append({"question": f"Find box{number}", "evidence": [answer]})
    file = tmp_path / "cases.jsonl"
    file.write_text(json.dumps({"messages": messages, "questions": questions}))
    output = CliRunner().invoke(fit_weights.main, [str(file), "--budget", "20"]).output
    rows = {row.split()[0]: row.split()[1:] for row in output.splitlines() if row}
    now, fitted = map(float, rows["follows_asked_match"])
    assert fitted > now + 1
    assert rows["named_speaker"][0] == rows["named_speaker"][1]
    assert rows["cases.jsonl"][:3] == ["held", "out", "10"]
    assert float(rows["cases.jsonl"][-1]) == 1 > float(rows["cases.jsonl"][-2])
