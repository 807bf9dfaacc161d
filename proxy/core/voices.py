"""Who speaks in each message, whatever role it arrived in.

Clients put project rules, reminders and program output in the user's role, and a person's answer in
a tool's. Each message has a *form*, which is read from its own text (`text/forms.py`). Its *voice*
follows from the forms around it. Both are one letter, so that a conversation is a string which
patterns can read.

    Forms                                       Voices
    s  system text                              s  the operator's instruction
    e  system text that expires                 e  an instruction that expires with its turn
    r  system text wrapped as a reminder        m  a client's reminder, in the system role
    u  a user's words                           u  the person, opening a turn
    b  a user's words beside wrapped blocks     w  the person, in the middle of a tool loop
    n  only a client's wrapped blocks           h  the person, answering through a tool
    g  only blocks in tags of unknown meaning   n  a client's note beside a turn
    o  output that is labelled as such          i  a client's note inside a tool loop
    x  text that looks like output              p  files that the client pins
    f  named files, or a listing                a  the model
    a  an answer, or a native call              t  a tool, in any role
    c  an answer that ends in an action
    k  a bare acknowledgement
    q  a call that puts a question to the person
    t  a native tool result
    h  a native tool result in the person's tags
"""

import re
from collections.abc import Callable

PERSON = re.compile("[uwh]")
"""Finds the messages in which the person speaks."""

_Rule = tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]


def _becoming(forms: str, voices: str) -> Callable[[re.Match[str]], str]:
    """A replacement that turns each of these forms into the voice at the same place."""
    table = str.maketrans(forms, voices)
    return lambda run: run[0].translate(table)


# An agent without native tools writes an action as text, and gets its output as a user message.
_WITHOUT_TOOLS: tuple[_Rule, ...] = (
    (re.compile(r"(?<=[ack])o|(?<=c)[xg]|(?<=[ack])x(?=k)"), "t"),
    # Once such a loop is under way, a short reply may be output too, so it opens no new turn.
    (re.compile(r"(?<=tctc)[ub]"), "w"),
)
# Programs with tools put what they have to say in the system role, straight after the user.
_WITH_TOOLS: tuple[_Rule, ...] = ((re.compile(r"(?<=[ubng])s+"), _becoming("s", "m")),)
_ALWAYS: tuple[_Rule, ...] = (
    (re.compile(r"(?<=q)t(?!t)"), "h"),
    (re.compile(r"f(?=k)"), "p"),
    # What follows a result is part of the loop.
    (re.compile(r"(?<=[th])[serubngoxf]+"), _becoming("subngoxf", "mwwiwwww")),
    # Unknown tags hold a note if the person speaks beside them, and otherwise the person's words.
    (re.compile(r"g(?=[gnsmr]*[ubf])|(?<=[ubf])g"), "n"),
)
_THE_REST = str.maketrans("rbgoxfckq", "muuuuuaaa")
_NEEDS_RULES = re.compile("[^sua]")
# Examples, then texts that are only acknowledged, ahead of the real conversation.
_PREAMBLE = re.compile(r"(?:[ub][ack]){0,4}(?:[fx]k)+(?=[ubngf])")


def voices_of(forms: str, lead: int, has_tools: bool) -> str:
    """The voice of each message. The first `lead` are the system prompt."""
    voices = forms[lead:]
    if has_tools or _NEEDS_RULES.search(voices):
        # A greeting is no action, so the first user message is never its output.
        first = len(voices) - len(voices.lstrip("ack"))
        greeting, voices = "a" * first, voices[first:]
        for pattern, replacement in (*(_WITH_TOOLS if has_tools else _WITHOUT_TOOLS), *_ALWAYS):
            voices = pattern.sub(replacement, voices)
        voices = greeting + voices.translate(_THE_REST)
        if "u" not in voices:  # then whatever came in the user's role is all that was asked
            voices = voices.translate(str.maketrans("np", "uu"))
    return "s" * lead + voices


def preamble_end(forms: str, lead: int) -> int:
    """Where the exchanges end that a client makes up to show the model examples and files."""
    preamble = _PREAMBLE.match(forms, lead)
    return preamble.end() if preamble else lead
