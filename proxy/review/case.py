"""An archived request, read back: its messages, and what the plan made of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import msgspec

from proxy.archive.reader import ArchiveReader
from proxy.archive.record import Outcome, Prompt, Record
from proxy.core.conversation import Conversation
from proxy.core.model import Model
from proxy.core.plan import PDF, Decision, Plan, Quote
from proxy.core.protocols import Request
from proxy.dialects.registry import DIALECTS

if TYPE_CHECKING:
    from proxy.models.table import Models

Fate = Literal["kept", "shortened", "recalled", "summarised", "dropped", "unsent"]


class _Uncounted:
    """Showing a prompt needs no vocabulary, and loading one takes a moment."""

    name = "uncounted"

    def count(self, text: str) -> int:
        return 0


class _Cap(msgspec.Struct):
    cap: int | None = None


@dataclass(slots=True)
class Verdict:
    """What became of one message."""

    fate: Fate
    reason: str
    """Why it stayed, went or was shortened."""
    carrier: Decision | None = None
    """The replacement or insert that carries something of it into the prompt."""
    quotes: list[Quote] = field(default_factory=list)


class FateRun(NamedTuple):
    """Neighbouring messages with one fate, for one reason."""

    start: int
    stop: int
    verdict: Verdict


def recorded_model(models: Models, record: Record, prompt: Prompt) -> Model:
    """With the limits, prices and way of counting that the request was planned for."""
    inputs = prompt.inputs
    model = models.as_recorded(record.model, inputs.window, inputs.tokenizer)
    return model.knowing(inputs.learned) if inputs.learned else model


def said_in(record: Record, outcome: Outcome) -> str:
    """The answer's text and calls."""
    calls = DIALECTS[record.dialect].answer(outcome.body).calls
    lines = [outcome.answer, *(f"-> {call.name}({call.arguments})" for call in calls)]
    return "\n".join(filter(None, lines))


def answer_text(record: Record, outcome: Outcome) -> str:
    """The same with any error. That a client hung up is none."""
    has_error = outcome.error and record.state != "abandoned"
    lines = [said_in(record, outcome), f"Error: {outcome.error}" if has_error else ""]
    return "\n".join(filter(None, lines))


def limit_of(budget: int | None, cap: int | None, window: int, is_assumed: bool) -> tuple[int, str]:
    """The limit that a plan works within, and its name."""
    asked, name = (budget, "X-Context-Budget") if budget else (cap, "the mode's cap")
    if asked and asked <= window:
        return asked, name
    return window, "an assumed window" if is_assumed else "the model's window"


def remarks_on(prompt: Prompt, outcome: Outcome) -> list[str]:
    """A record's warnings, and how it differs from what was sent."""
    if not prompt.inputs.masked:
        return list(outcome.warnings)
    masked = ", ".join(prompt.inputs.masked)
    return [*outcome.warnings, f"credentials were sent that are masked in this record: {masked}"]


def gist(text: str, length: int = 100) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: length * 4].split())
    return line[:length] + "…" if len(line) > length or len(text) > length * 4 else line


@dataclass
class Case:
    record: Record
    prompt: Prompt
    outcome: Outcome
    model: Model | None = None
    """Given only where messages' token counts matter."""

    @classmethod
    def load(cls, archive: ArchiveReader, record: Record, models: Models | None = None) -> Self:
        prompt = archive.prompt(record)
        model = recorded_model(models, record, prompt) if models else None
        return cls(record, prompt, archive.outcome(record), model)

    @cached_property
    def received(self) -> Conversation:
        """As the plan saw it: a PDF that was read as text is that text."""
        received = self._read(self.received_request)
        opened = [decision.start for decision in self.prompt.plan if decision.section == PDF]
        return received.with_pdfs_as_text(opened) if opened else received

    @cached_property
    def sent(self) -> Conversation | None:
        body = self.prompt.sent
        if body is self.prompt.received:
            return self.received
        return self._read(self.sent_request) if body else None

    def _read(self, request: Request) -> Conversation:
        model = self.model or Model(self.record.model, _Uncounted(), 0)
        return DIALECTS[self.record.dialect].read(request, model)

    @cached_property
    def received_request(self) -> Request:
        return DIALECTS[self.record.dialect].parse(self.prompt.received.data)

    @cached_property
    def sent_request(self) -> Request:
        """The request that went upstream, or else the one that came."""
        body = self.prompt.sent
        if body is None or body is self.prompt.received:
            return self.received_request
        return DIALECTS[self.record.dialect].parse(body.data)

    @property
    def tools(self) -> bytes:
        """The tool definitions, which every dialect keeps under one name."""
        return bytes(self.sent_request.fields.get("tools", b""))

    @property
    def observed(self) -> bool:
        """The plan was only archived, and the request went untouched."""
        return "observe" in self.record.mode.split(", ")

    @property
    def unsent_reason(self) -> str:
        if self.outcome.error:
            return f"the request was refused: {self.outcome.error.rstrip('.')}"
        if self.record.state == "complete":
            return "the request was answered from the cache"
        return "the request ended before it was sent"

    @property
    def budget(self) -> tuple[int, str]:
        inputs = self.prompt.inputs
        cap, known = msgspec.json.decode(inputs.mode, type=_Cap).cap, inputs.learned or self.model
        return limit_of(inputs.budget, cap, inputs.window, bool(known and known.guessed))

    @property
    def bodies(self) -> dict[str, bytes]:
        """The exact bytes that the archive has, by name."""
        prompt = self.prompt
        named = {"sent": prompt.sent, "translated": prompt.translated, "received": prompt.received}
        found = {name: body.data for name, body in named.items() if body}
        return found | ({"response": self.outcome.body} if self.outcome.body else {})

    @cached_property
    def plan(self) -> Plan:
        """The archived decisions, as the plan that they added up to."""
        decisions = tuple(self.prompt.plan)
        gone = {n for d in decisions if d.action == "drop" for n in range(d.start, d.stop)}
        return Plan(
            self.received,
            _Uncounted(),
            tuple(index for index in range(len(self.received)) if index not in gone),
            self.outcome.notes.get("observed_tokens", self.record.tokens_sent),
            decisions,
            {d.start: d for d in decisions if d.action == "replace" and d.start not in gone},
        )

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """One for each message received."""
        count = len(self.received)
        if self.prompt.sent is None:
            return [Verdict("unsent", self.unsent_reason) for _ in range(count)]
        verdicts = [Verdict("kept", "no decision touched it") for _ in range(count)]
        for decision in self.prompt.plan:
            for verdict in verdicts[decision.start : decision.stop]:
                _apply(decision, verdict)
        for insert in self.plan.inserts:
            # What quotes messages, or changes with the question, does not stand in for the rest.
            stands_in = not insert.quotes and insert.place != "question"
            for verdict in verdicts[insert.start : insert.stop] if stands_in else ():
                if verdict.fate == "dropped":
                    # Only an instruction is carried into the system prompt, and word for word.
                    verdict.fate = "recalled" if insert.place == "system" else "summarised"
                    verdict.carrier = insert
        for insert in self.plan.inserts:
            for quote in insert.quotes:
                verdict = verdicts[quote.message]
                verdict.quotes.append(quote)
                if verdict.fate in ("dropped", "summarised"):
                    verdict.fate, verdict.carrier = "recalled", insert
        return verdicts

    def runs(self) -> Iterator[FateRun]:
        start = 0
        for _, alike in groupby(self.verdicts, lambda v: (v.fate, v.reason, id(v.carrier))):
            first, *others = alike
            yield FateRun(start, start := start + 1 + len(others), first)


def _apply(decision: Decision, verdict: Verdict) -> None:
    if decision.action == "keep" and verdict.fate == "kept":
        verdict.reason = decision.reason
    elif decision.action == "replace":
        verdict.fate, verdict.reason, verdict.carrier = "shortened", decision.reason, decision
        verdict.quotes = list(decision.quotes)
    elif decision.action == "drop" and verdict.fate != "dropped":
        verdict.fate, verdict.reason, verdict.carrier = "dropped", decision.reason, None
        verdict.quotes = []
