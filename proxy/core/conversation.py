"""The engine's read-only view of a request, whatever its dialect."""

import copy
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import Literal, NamedTuple, Self

import msgspec

from proxy.core.body import digest
from proxy.core.outlines import outlines_of
from proxy.core.voices import preamble_end, voices_of

Role = Literal["system", "user", "assistant", "tool"]

# Beyond this, a request's tokens outside its messages are those of tools or a schema.
_FRAMING = 10
_ROLE_OF_FORM = str.maketrans("erbngoxfckqh", "ssuuuuuuaaat")
_REFERS_TO = attrgetter("refers_to")
_TURN = re.compile("n*u[nu]*")
_NEXT_STEP = re.compile("[aup]|n+u|$")


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: str


class Block(NamedTuple):
    """A wrapped stretch of a message's text: a client's insert, or the model's reasoning."""

    start: int
    stop: int
    tag: str
    """In lower case. It is empty for a remark in brackets."""
    is_clients: bool = False
    """Its tag is one that programs use. Otherwise it may be something that the person pasted."""
    is_apart: bool = False
    """It came as a part of its own."""


class Pictures(NamedTuple):
    """Those of a message that a label could replace."""

    number: int = 0
    tokens: int = 0
    size: int = 0
    """In bytes."""


class Pdfs(NamedTuple):
    """Those that a message holds."""

    as_text: Message | None
    """The same message, with a part of text in place of each that can be read."""
    readable: tuple[int, ...]
    """Which those are, counting the PDFs alone."""
    problems: tuple[str, ...]
    """The name and the cause of each that lacks some or all of its text."""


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
    form: str = ""
    """What its text tells of who wrote it: see `voices.py`."""
    blocks: tuple[Block, ...] = ()
    pictures: Pictures = Pictures()
    ids: tuple[str, ...] = ()
    """The ids that it gives to things other than `calls`, such as a hosted tool's call."""
    refers_to: tuple[str, ...] = ()
    """The ids that it names, other than `call_id`."""
    loads_tools: bool = False
    """The model has some tools only as long as this message is sent."""
    from_agent: bool = False
    """It holds what another agent sent: a task for this one, or a report."""
    pdfs: Pdfs | None = None
    document: tuple[int, int] | None = None
    """Where the text of its PDFs stands, if it is an `as_text` with little else."""

    @property
    def text(self) -> str:
        return "\n".join(self.parts)

    @property
    def own_words(self) -> str:
        """What its speaker said: the text without a client's inserts, or inline reasoning."""
        return own_words(self.text, self.blocks)

    @property
    def inserts(self) -> tuple[Block, ...]:
        """The blocks that are surely not worth quoting: reasoning, and what a client put in."""
        is_answer = self.role == "assistant"
        return tuple(block for block in self.blocks if is_answer or block.is_clients)

    @property
    def labelled(self) -> str:
        """Its text without those, and with a short label for each attachment."""
        text = own_words(self.text, self.inserts)
        return " ".join([text, *(f"[{label}]" for label in self.media)])


def own_words(text: str, blocks: Sequence[Block]) -> str:
    """The text without these blocks."""
    if not blocks:
        return text
    return "\n".join(text[start:stop] for start, stop in own_spans(text, blocks))


def own_spans(text: str, blocks: Sequence[Block]) -> Iterator[tuple[int, int]]:
    """The stretches between the blocks, without the space around them."""
    starts = (0, *(block.stop for block in blocks))
    stops = (*(block.start for block in blocks), len(text))
    for start, stop in zip(starts, stops, strict=True):
        if inner := text[start:stop].strip():
            first = text.index(inner, start)
            yield first, first + len(inner)


class Conversation:
    """The messages of one request, system prompt included, and the landmarks among them."""

    def __init__(
        self, messages: Sequence[Message], extra: int = 0, is_compaction: bool = False
    ) -> None:
        self.messages = messages
        self.outlines = outlines = outlines_of(messages)
        """The same, perhaps without their text. They are quicker to look through for all else."""
        self.extra = extra
        """Input tokens outside the messages, such as tool schemas."""
        self.is_compaction = is_compaction
        """By the provider's own fields, its answer will replace the client's history."""
        self.offsets = [0, *accumulate([message.tokens for message in outlines])]
        """The tokens before each message."""
        self.forms = forms = "".join([message.form or message.role[0] for message in outlines])
        self.roles = roles = forms.translate(_ROLE_OF_FORM)
        """The first letter of each message's role, so that positions are found by `str.find`."""
        self.lead = len(roles) - len(roles.lstrip("s"))
        """How many system messages open the list."""
        self.offers_tools = extra > _FRAMING
        self.has_tools = self.offers_tools or "t" in roles
        self.voices = voices = voices_of(forms, self.lead, self.has_tools)
        """Who speaks in each message, as one letter: see `voices.py`."""
        self.head = preamble_end(forms, self.lead)
        """Where the real conversation starts, after any examples and files that a client shows."""
        self.question = voices.rfind("u") if "u" in voices else self.lead
        """The newest message with which the person opened a turn: their question, or their task."""
        newest = voices.rfind("a", self.question)
        if newest == len(voices) - 1 and roles[newest - 1 : newest] == "t":
            newest = voices.rfind("a", self.question, newest)  # that one is only a prefill
        self.step = max(newest, self.question + 1)
        """Where the model's newest step starts, or just after the question when there is none."""

    def __len__(self) -> int:
        return len(self.outlines)

    def __getitem__(self, index: int) -> Message:
        return self.messages[index]

    def with_pdfs_as_text(self, indices: Iterable[int]) -> Self:
        messages = list(self.messages)
        for index in indices:
            if (pdfs := messages[index].pdfs) and pdfs.as_text:
                messages[index] = pdfs.as_text
        # A dialect's subclass keeps what it knows of where each message came from.
        opened = copy.copy(self)
        Conversation.__init__(opened, messages, self.extra, self.is_compaction)
        return opened

    @property
    def tokens(self) -> int:
        return self.extra + self.offsets[-1]

    @property
    def question_text(self) -> str:
        """The question, without what a client put in beside the person's words."""
        if "u" not in self.voices:
            return ""
        message = self[self.question]
        return own_words(message.text, message.inserts) or message.text

    @property
    def input_text(self) -> str:
        """All of the question's text, for when it is material to work on."""
        return self[self.question].text if "u" in self.voices else ""

    @property
    def first_answer(self) -> int:
        """Where the model first replies to the person. Before it is the conversation's opening."""
        answer = self.voices.find("a", max(self.voices.find("u", self.head), self.head))
        return answer if answer >= 0 else len(self)

    @property
    def unanswered(self) -> list[int]:
        """What the person has said since the model last finished speaking."""
        stop = len(self.voices.rstrip("a"))
        start = self.voices.rfind("a", 0, stop) + 1
        return [at for at in range(start, stop) if self.voices[at] in "uw"]

    @property
    def protected(self) -> list[int]:
        """What no mode may drop: the system prompt, the question and the newest step."""
        question = [self.question] if self.question < len(self) else []
        return [*range(self.lead), *question, *range(self.step, len(self))]

    @cached_property
    def digests(self) -> list[bytes]:
        return [message.digest for message in self.outlines]

    @cached_property
    def is_plain_chat(self) -> bool:
        """After the system prompt, the person and the model take turns, and there is no more."""
        said = self.voices[self.lead :]
        takes_turns = ("ua" * len(said)).startswith(said) and self.head == self.lead
        return takes_turns and not (self.has_tools or self.links)

    @cached_property
    def turns(self) -> Sequence[int]:
        """Where each turn starts: what the person says, and all until they speak again."""
        if self.is_plain_chat:
            return range(self.lead, len(self), 2)
        return [turn.start() for turn in _TURN.finditer(self.voices)]

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """Pairs of messages in different steps, of which the later names an id of the earlier."""
        if not self.has_tools and not any(map(_REFERS_TO, self.outlines)):
            return []
        givers: dict[str, int] = {}
        links, step, first = [], 0, self.roles.find("u")
        for at, message in enumerate(self.outlines):
            if message.role == "assistant":
                step = at
                givers.update({call.id: at for call in message.calls})
                givers.update(dict.fromkeys(message.ids, at))
            for name in (message.call_id, *message.refers_to):
                if name and first < givers.get(name, step) < step:
                    links.append((givers[name], at))
        return links

    def size(self, start: int, stop: int) -> int:
        return self.offsets[stop] - self.offsets[start]

    def fingerprint(self, stop: int, start: int = 0) -> bytes:
        """Names the exact history from `start` up to `stop`."""
        return digest(b"".join(self.digests[start:stop]))

    def task_of(self, index: int) -> int:
        """The message that opened this one's turn, or itself if it can open a history. Else -1."""
        if self.voices[index : index + 1] in ("p", "n"):
            return index
        return self.voices.rfind("u", 0, index + 1)

    def step_of(self, index: int) -> range:
        """A message of the model or the person, with the results and notes that follow it."""
        start = max(self.voices.rfind("a", 0, index + 1), self.voices.rfind("u", 0, index + 1), 0)
        following = _NEXT_STEP.search(self.voices, start + 1)
        return range(start, following.start() if following else len(self))

    def call_of(self, result: int) -> ToolCall | None:
        """The call that a result answers. Ids can repeat, so equal ids pair by position."""
        caller = self.roles.rfind("a", 0, result)
        if caller < 0:
            return None
        call_id, made = self.outlines[result].call_id, self.outlines[caller].calls
        for call in made[result - caller - 1 : result - caller]:
            if call.id == call_id:  # results mostly come in the order of their calls
                return call
        earlier = sum(other.call_id == call_id for other in self.outlines[caller + 1 : result])
        calls = [call for call in made if call.id == call_id]
        return calls[earlier] if earlier < len(calls) else None
