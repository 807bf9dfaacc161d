"""An agent's working state: what it needs, of the steps that were cut, in order to carry on."""

import re
from collections.abc import Sequence
from itertools import groupby, islice, tee

from proxy.core.conversation import Conversation
from proxy.engine.loops.facts import TEST_VERDICT, action_of, facts_of
from proxy.engine.loops.files import changed_files, newest_view
from proxy.engine.loops.findings import findings
from proxy.engine.loops.plans import newest_plan
from proxy.engine.loops.purse import Purse
from proxy.text.brief import brief
from proxy.text.shorten import shorten

# The most that each part may take of what is left when its turn comes.
_PLAN, _FILES, _TESTS, _FINDINGS = 0.6, 0.5, 0.3, 0.75
_LONGEST_TEST_RESULT = 250
_FAILED = re.compile(r"FAIL|ERROR|Error\b|^E\s|not ok|[✕✗×]")
_RULE = re.compile(r"[=_-]{4,}")


def working_state(loop: Conversation, hidden: Sequence[int], purse: Purse) -> list[str]:
    """The plan, the conclusions, the changed files and the last test result, as they fit."""
    changed = changed_files(loop, hidden)
    plan = _plan(loop, hidden, purse)
    files = _files(list(changed), purse)
    tests = _tests(loop, hidden, max(changed.values(), default=-1), purse)
    return [plan, _findings(loop, hidden, purse), files, tests]


def file_in_hand(loop: Conversation, hidden: Sequence[int], shown: range, purse: Purse) -> str:
    """The newest view of the file that was edited last, and the edits since, if all that fits.

    `shown` are the first messages that stay, which may tell what is being edited now.
    """
    changed = changed_files(loop, [*hidden, *shown])
    if not changed:
        return ""
    path, _ = changed.popitem()
    view = newest_view(loop, hidden, path)
    if view is None or loop[view].tokens > purse.left:
        return ""
    lines = [f"Your last view of {path}:", loop[view].text.rstrip()]
    for at in hidden:
        if at > view and path in changed_files(loop, [at]):
            edits = [f"{call.name} {call.arguments}" for call in loop[at].calls]
            lines += ["After that view, you ran:", *(edits or [loop[at].own_words])]
    return purse.whole("\n".join(lines))


def _plan(loop: Conversation, hidden: Sequence[int], purse: Purse) -> str:
    if not (plan := newest_plan(loop, hidden)):
        return ""
    fitted = shorten(plan, int(purse.left * _PLAN), purse.tokenizer)
    if fitted != plan:
        purse.losses.append("the agent's plan did not fit whole")
    return purse.whole(f"Your plan, as it then stood:\n{fitted}")


def _files(paths: list[str], purse: Purse) -> str:
    listed = purse.first_of(reversed(paths), int(purse.left * _FILES))
    if len(listed) < len(paths):
        purse.losses.append(f"changed files that are no longer listed: {len(paths) - len(listed)}")
    return purse.titled("Files that you changed: ", " ".join(reversed(listed)))


def _tests(loop: Conversation, hidden: Sequence[int], last_edit: int, purse: Purse) -> str:
    runs = (at for at in reversed(hidden) if loop.voices[at] in "tw")
    run = next((at for at in runs if facts_of(loop, at).reports_tests), None)
    if run is None:
        return ""
    lines = [brief(_RULE.sub("", line).strip()) for line in loop[run].text.splitlines()]
    verdict = next((n for n in reversed(range(len(lines))) if TEST_VERDICT.search(lines[n])), 0)
    # The verdict, what follows it directly, and then the failures from the last one back.
    wanted = [*range(verdict, min(verdict + 3, len(lines)))]
    wanted += [n for n in reversed(range(verdict)) if _FAILED.search(lines[n])]
    wanted = [n for n in wanted if lines[n]]
    room = min(int(purse.left * _TESTS), _LONGEST_TEST_RESULT)
    taken = purse.first_of((f"{lines[n]}\n" for n in wanted), room)
    output = "\n".join(lines[n] for n in sorted(wanted[: len(taken)]))
    when = ", from before your last edit" if run < last_edit else ""
    command = brief(action_of(loop, run).arguments)
    return purse.titled(f"The last test result{when} ({command}):\n", output)


def _findings(loop: Conversation, hidden: Sequence[int], purse: Purse) -> str:
    ranked, again = tee(findings(loop, hidden))
    taken = purse.first_of((f"- {each.text}" for each in ranked), int(purse.left * _FINDINGS))
    by_message = groupby(sorted(islice(again, len(taken))), key=lambda each: each.message)
    lines = [" ".join(["-", *(each.text for each in said)]) for _, said in by_message]
    return purse.titled("What you said and concluded, oldest first:\n", "\n".join(lines))
