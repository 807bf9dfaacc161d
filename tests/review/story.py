"""A conversation in which one dull fact matters later."""

from tests.support.messages import assistant, small_talk, system, user
from tests.support.upstream import completion

FACT = "Heron-8812"
HISTORY = [
    system("Be brief."),
    *small_talk(3, seed=1),
    user(f"The label on the spare locker reads {FACT}."),
    assistant("Noted."),
    *small_talk(70, seed=2),
]
STORY = [*HISTORY, user("What does the label on the spare locker read?")]
FACT_POSITION = 8


async def reading_model(call):
    """Knows only what its prompt says."""
    return completion(f"It reads {FACT}." if FACT.encode() in call.body else "I cannot tell.")
