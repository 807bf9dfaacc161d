"""Conversations as real programs lay them out, and strategies that mix those layouts."""

from hypothesis import strategies as st

from tests.support.messages import assistant, calling, prose, result, system, user

RULE = "Never edit anything under vendor/."
TASK = "Move the billing tables to the ledger schema."
ANSWER = "Leave the archive alone, as the auditors still read it."
DRAFT = "We will use MongoDB"
RULES = f"<project_rules>\n{RULE}\n</project_rules>"
TOOLS = {"tools": [{"type": "function", "function": {"name": "read", "description": prose(20)}}]}


def text_parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


def listing(name, lines=30):
    return "\n".join(f"{n}: {name}_{n} = {prose(8, f'{name}{n}')}" for n in range(lines))


def step(n, tool="read", arguments=None, output=None, said=None):
    call = calling((f"c{n}", tool, arguments or {"path": f"src/part{n}.py"}))
    return [{**call, "content": said}, result(f"c{n}", output or listing(f"part{n}"))]


def steps(first, stop):
    return [message for n in range(first, stop) for message in step(n)]


def status(n):
    return f"<environment_details>\nOpen file: schema.sql\nClock: 10:{n:02}\n</environment_details>"


OPENINGS = {
    "a message before the task": [user(RULES), user(TASK)],
    "a part before the task": [user(text_parts(RULES, TASK))],
    "a part after the task": [user(text_parts(f"<task>\n{TASK}\n</task>", RULES))],
    "a system message after the task": [user(TASK), system(f"# Environment\n{RULE}")],
}
_AFTER_A_RESULT = {
    "nothing": lambda n: [],
    "a status block": lambda n: [user(status(n))],
    "a reminder": lambda n: [system(f"<reminder>Steps used: {n}.</reminder>")],
    "a nudge": lambda n: [user("Keep the changes small.")],
}
_ANSWERS = [
    step("q", "ask_user", {"question": "Shall I move the archive too?"}, ANSWER),
    [*step("q"), user(ANSWER)],
    step("q", "finish", {"result": "Moved."}, f"<feedback>\n{ANSWER}\n</feedback>"),
]


@st.composite
def agent_sessions(draw):
    """A task under project rules, a word from the person early on, and then a long loop."""
    opening = draw(st.sampled_from(list(OPENINGS.values())))
    messages = [system("You are a coding agent."), *opening, *steps(0, 2)]
    messages += draw(st.sampled_from(_ANSWERS))
    for n in range(2, draw(st.sampled_from([8, 32]))):
        said = draw(st.sampled_from([None, f"<think>\n{DRAFT}, as it is quick.\n</think>\nOn."]))
        messages += step(n, said=said, output=listing(n, draw(st.sampled_from([3, 30, 60]))))
        messages += draw(st.sampled_from(list(_AFTER_A_RESULT.values())))(n)
        if n % 15 == 0 and draw(st.booleans()):
            messages += [assistant("That is the first half."), user("Go on.")]
    return [*messages, *steps(50, 62), assistant("Done.")]
