"""Building conversations, and judging a prompt as a strict provider would."""

import json
import random
import re

from proxy.text.tokens import O200K

MODEL = "gpt-5-mini"
_WORDS = re.findall(
    r"\w+",
    "river garden window market letter engine bridge yellow quiet travel winter coffee music "
    "paper stone cloud forest island kitchen morning pencil silver ticket valley orange",
)


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def calling(*calls):
    """An assistant message that makes the given `(id, name, arguments)` calls."""
    made = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def prose(words, seed=0):
    """Meaningless sentences of about one token a word."""
    chosen = random.Random(seed).choices(_WORDS, k=words)
    return " ".join(word + "." * (n % 12 == 11) for n, word in enumerate(chosen))


def small_talk(turns, words=30, seed=0):
    """Complete turns in which nothing of note is said."""
    messages = []
    for n in range(turns):
        messages += [user(prose(words, f"{seed}u{n}")), assistant(prose(words, f"{seed}a{n}"))]
    return messages


def text_of(message):
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(part.get("text", "") for part in content)
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    return "\n".join([content, *(f"{call['name']} {call['arguments']}" for call in calls)]).strip()


def whole_text(messages):
    return "\n".join(map(text_of, messages))


def tokens(messages):
    """A recount that owes nothing to the planner's arithmetic."""
    return sum(O200K.count(text_of(message)) + 3 for message in messages)


def faults(messages):
    """What the strictest chat template would object to."""
    found = set()
    turns = messages[1:] if messages[0]["role"] in ("system", "developer") else messages
    if not turns or turns[0]["role"] != "user":
        found.add("does not open on a user message")
    waiting, previous = [], None
    for message in turns:
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] in waiting:
                waiting.remove(message["tool_call_id"])
            else:
                found.add("result without a call")
        else:
            problems = {
                "call without a result": bool(waiting),
                "second system message": role in ("system", "developer"),
                f"two {role} messages in a row": role == previous,
                "user message after a result": (previous, role) == ("tool", "user"),
                "empty message": not message.get("content") and not message.get("tool_calls"),
            }
            found.update(name for name, present in problems.items() if present)
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
        previous = role
    return found | ({"call without a result"} if waiting else set())
