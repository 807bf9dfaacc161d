"""How a request ended, in words."""

from typing import Literal, Self

import msgspec

from proxy.archive.record import Outcome, Record
from proxy.core.answer import Answer
from proxy.dialects.registry import DIALECTS

Tone = Literal["good", "plain", "warning", "bad"]

_BY_STATE: dict[str, tuple[Tone, str]] = {
    "open": ("plain", "The answer has not come yet"),
    "abandoned": ("plain", "The client hung up before the answer ended"),
    "interrupted": ("warning", "The proxy stopped before the answer ended"),
    "cut": ("bad", "The upstream's answer broke off"),
    "unsaved": ("warning", "Answered, but not all that it had to store was stored"),
}
_BY_FINISH: dict[str, tuple[Tone, str]] = {
    "length": ("warning", "The answer was cut off at its length limit"),
    "refusal": ("warning", "The model or a content filter declined to answer"),
    "error": ("bad", "The model stopped with an error"),
}


class Ending(msgspec.Struct):
    tone: Tone
    """`good` for a whole answer alone. `plain` is nobody's fault."""
    title: str
    error: str = ""

    @classmethod
    def of(cls, record: Record, outcome: Outcome) -> Self:
        finish = DIALECTS[record.dialect].answer(outcome.body).finish if outcome.body else "unknown"
        answer = Answer(outcome.body, finish, error=outcome.error)
        return cls.at(record.state, record.status, answer)

    @classmethod
    def at(cls, state: str, status: int | None, answer: Answer) -> Self:
        if state == "refused":
            return cls("bad", f"The proxy refused it with status {status}", answer.error)
        if state == "failed":
            return cls("bad", _failure(status, answer), answer.error)
        if state in _BY_STATE:
            return cls(*_BY_STATE[state], answer.error if state == "cut" else "")
        return cls(*_BY_FINISH.get(answer.finish, ("good", "Answered")))

    def __str__(self) -> str:
        return f"{self.title}: {self.error}" if self.error else self.title


def _failure(status: int | None, answer: Answer) -> str:
    if status and status < 300:
        return f"The upstream sent an error, under status {status}"
    subject = "The upstream answered" if answer.body else "It failed"
    return f"{subject} with status {status}"
