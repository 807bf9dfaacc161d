"""The engine's read-only view of a request, whatever its dialect."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

import msgspec

from proxy.core.body import digest

Role = Literal["system", "user", "assistant", "tool"]


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: str


class Message(msgspec.Struct, frozen=True, gc=False):
    """One message. A `tool` message holds one result, and follows the message that called it."""

    role: Role
    parts: tuple[str, ...]
    """Its pieces of text, which are all that a plan may replace."""
    digest: bytes
    tokens: int
    overhead: int
    """The share of `tokens` that is not `parts`: framing, calls, media and reasoning."""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    """The call that a `tool` message answers."""
    media: tuple[str, ...] = ()
    """A short label for each part that is not text, such as `image`."""
    name: str = ""

    @property
    def text(self) -> str:
        return "\n".join(self.parts)

    @property
    def labelled(self) -> str:
        """Its text, with a short label for each attachment."""
        return " ".join([self.text, *(f"[{label}]" for label in self.media)])


class Conversation:
    """The messages of one request, system prompt included, and the landmarks among them."""

    __slots__ = ("extra", "lead", "messages", "offsets", "question", "roles", "step")

    def __init__(self, messages: Sequence[Message], extra: int = 0) -> None:
        self.messages = messages
        self.extra = extra
        """Input tokens outside the messages, such as tool schemas."""
        self.offsets = [0, *accumulate([message.tokens for message in messages])]
        """The tokens before each message."""
        self.roles = roles = "".join([message.role[0] for message in messages])
        """The first letter of each message's role, so that positions are found by `str.find`."""
        self.lead = len(roles) - len(roles.lstrip("s"))
        """How many system messages open the list."""
        self.question = roles.rfind("u") if "u" in roles else self.lead
        """The newest user message: the question, or the task of a tool loop."""
        newest_result = roles.rfind("t", self.question)
        self.step = max(roles.rfind("a", 0, max(newest_result, 0)), self.question + 1)
        """Where the newest tool call starts, or just after the question when there is none."""

    def __len__(self) -> int:
        return len(self.messages)

    def __getitem__(self, index: int) -> Message:
        return self.messages[index]

    @property
    def tokens(self) -> int:
        return self.extra + self.offsets[-1]

    @property
    def question_text(self) -> str:
        return self[self.question].text if "u" in self.roles else ""

    @property
    def unread(self) -> int:
        """The call whose results come with the question, before the model has seen them.

        With no such call, this is the end of the list.
        """
        results = self.roles.rstrip("u")
        call = len(results.rstrip("t")) - 1
        interrupts = call + 1 < len(results) < len(self) and self.roles[call : call + 1] == "a"
        return call if interrupts and "u" in results[:call] else len(self)

    @property
    def protected(self) -> list[int]:
        """What no mode may drop: the system prompt, the question and the newest call."""
        question = [self.question] if self.question < len(self) else []
        return [*range(self.lead), *question, *range(min(self.step, self.unread), len(self))]

    def size(self, start: int, stop: int) -> int:
        return self.offsets[stop] - self.offsets[start]

    def fingerprint(self, stop: int, start: int = 0) -> bytes:
        """Names the exact history from `start` up to `stop`."""
        return digest(b"".join([message.digest for message in self.messages[start:stop]]))

    def call_of(self, result: int) -> ToolCall | None:
        """The call that a result answers. Ids can repeat, so equal ids pair by position."""
        caller = self.roles.rfind("a", 0, result)
        if caller < 0:
            return None
        call_id = self[result].call_id
        earlier = sum(other.call_id == call_id for other in self.messages[caller + 1 : result])
        calls = [call for call in self[caller].calls if call.id == call_id]
        return calls[earlier] if earlier < len(calls) else None
