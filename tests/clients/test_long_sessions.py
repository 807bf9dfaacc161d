"""Each real client works through the story by way of `ctxmode run`, on a 32k model."""

import json
import subprocess
from itertools import pairwise, takewhile

import pytest

from tests.clients.drivers import Aider, ClaudeCode, Codex, CodexWithScripts, Opencode
from tests.clients.model import WINDOW
from tests.clients.project import CHANGES, TEST_COMMAND, path_of
from tests.clients.prompts import sections_of, size_of
from tests.clients.story import ERRAND, TURNS
from tests.clients.workplace import Workplace

pytestmark = pytest.mark.clients

SET_UPS = {
    "claude": (ClaudeCode,),
    "claude-opus": (ClaudeCode, "claude-opus-5-6"),
    "codex": (Codex,),
    "codex-gpt": (CodexWithScripts, "gpt-6.3-astra"),
    "opencode": (Opencode,),
    "aider": (Aider,),
}
SMALLEST_CUT = 1000
"""Tokens by which a prompt must shrink, to be worth a broken prefix."""
STEPS_PER_CUT = 5


@pytest.fixture(scope="module", params=SET_UPS)
def session(request, tmp_path_factory):
    place = Workplace(tmp_path_factory.mktemp(request.param), *SET_UPS[request.param])
    try:
        for turn in TURNS:
            if place.play(turn).returncode or place.model.left["step"]:
                break
        else:
            place.compact()
    finally:
        place.save_prompts(request.param)
        place.upstream.stop()
    return place


def answered(session, kind="step"):
    """The prompts of this kind, by their numbers among the saved ones."""
    numbered = enumerate(session.model.seen)
    return {n: seen for n, seen in numbered if seen.kind == kind and not seen.refusal}


@pytest.fixture
def steps(session):
    found = answered(session)
    assert len(found) >= 60, "the session ended early"
    return found


def test_the_work_gets_done(session):
    for done in session.runs:
        assert done.returncode == 0, done.stdout[-500:] + done.stderr[-500:]
        assert " tokens (" in done.stderr.splitlines()[-1]
    assert not any(session.model.left.values())
    assert subprocess.run(TEST_COMMAND.split(), cwd=session.project).returncode == 0
    for module, (_, _, body) in CHANGES.items():
        assert f"return {body}\n" in (session.project / path_of(module)).read_text()


def test_every_prompt_is_valid_and_fits(session, steps):
    assert {n: seen.refusal for n, seen in enumerate(session.model.seen) if seen.refusal} == {}


@pytest.mark.parametrize("kind", ["rules", "task", "plan", "findings"])
def test_every_later_prompt_holds(steps, kind):
    missing = {}
    for number, seen in steps.items():
        for text in seen.owed[kind]:
            if text not in seen.text:
                missing.setdefault(text, []).append(number)
    assert seen.owed[kind]
    assert not missing, "\n".join(f"{text!r} is not in {found}" for text, found in missing.items())


def test_a_sub_agent_keeps_its_errand(session, steps):
    if isinstance(session.driver, Aider):
        pytest.skip("aider has no sub-agents")
    errands = answered(session, "errand").values()
    assert [ERRAND.encode() in seen.call.body for seen in errands] == [True] * 3


def test_the_files_in_aiders_chat_stay_whole(session, steps):
    if not isinstance(session.driver, Aider):
        pytest.skip("only aider pins files")
    for module, (signature, *_) in CHANGES.items():
        text = (session.project / path_of(module)).read_text()
        before, _, rest = text.partition(f"def {signature}:\n")
        after = rest.partition("\n")[2]
        assert [n for n, seen in steps.items() if before not in seen.text] == []
        assert [n for n, seen in steps.items() if after not in seen.text] == []


def test_the_clients_own_compaction_sees_what_fits(session, steps):
    if not session.driver.compaction():
        pytest.skip("this client cannot be told to compact from its command line")
    request = session.model.seen[session.compacted_at]
    assert size_of(request.sections) > 0.6 * WINDOW
    owed = [text for texts in request.owed.values() for text in texts]
    assert [text for text in owed if text not in request.text] == []


def rewritten(before, after):
    """Tokens at the end of one prompt that the next does not begin with."""
    shared = list(takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False)))
    return size_of(before[len(shared) :])


def test_the_prefix_moves_only_at_cuts(session, steps):
    received = {
        json.dumps(record["sent"]): sections_of(record["received"]) for record in session.records()
    }
    moves, needless = [], []
    for (_, before), (number, after) in pairwise(steps.items()):
        as_received = [received[json.dumps(seen.call.json)] for seen in (before, after)]
        # A client may move its own prefix, as aider does on every turn.
        if rewritten(before.sections, after.sections) > rewritten(*as_received):
            moves.append(number)
            if size_of(after.sections) > size_of(before.sections) - SMALLEST_CUT:
                needless.append(number)
    assert needless == []
    assert len(moves) <= len(steps) / STEPS_PER_CUT, moves
