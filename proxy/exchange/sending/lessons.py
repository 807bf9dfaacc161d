"""What an upstream's refusals and usage figures say about its window and its tokenizer."""

import contextlib
import dataclasses
import re

import msgspec
from msgspec.structs import replace

from proxy.core.answer import Answer
from proxy.core.conversation import Message
from proxy.core.model import Model
from proxy.dialects import wire
from proxy.exchange.job import Job
from proxy.models.calibration import Sample, as_estimate, rescaled
from proxy.models.overflow import Overflow, read_overflow
from proxy.text.tokens import Estimate, Vocabulary, dense_characters

TELLING_SIZE = 500
"""Of a smaller prompt, too much is the chat template for its usage to tell anything."""
# Servers that do not count put a small constant there.
_PLACEHOLDER = 32
# What a provider may add unseen: a template, and instructions for the use of tools.
_TEMPLATE, _TOOL_INSTRUCTIONS = 60, 600
# Below this share of a common vocabulary's count, text is missing: no tokenizer is that good.
_TRUNCATED = 0.7
# The provider's count may be this share of ours before ours is lowered. Once ours has had to be
# raised, the second applies, so that two kinds of text do not pull it back and forth.
_SLACK, _SLACK_ONCE_RAISED = 0.7, 0.5
# What is assumed of an overflow that gives no figure, the first time and the second.
_UNDERCOUNT = (1.3, 1.7)
_SHRINK = 0.7
# No vocabulary counts more than this many times the estimate.
_WORST_TOKENIZER = 6
_SMALLEST_OVERFLOW = 1000
_ADD_INPUT = ("prompt", "web_search_options", "mcp_servers", "container")
_HOSTED_TOOL = re.compile(rb'"type": ?"(?:server_tool_use|mcp_\w+|\w+_search_call)"')


class _Tool(msgspec.Struct):
    type: object = "custom"


_tool_types = msgspec.json.Decoder(list[_Tool]).decode


class Lesson(msgspec.Struct, frozen=True, omit_defaults=True):
    window: int | None = None
    max_input: int | None = None
    served: int | None = None
    """The window that the server claims. If that changes, the two limits above are void."""
    scales: tuple[float, float] | None = None
    """Those of an `Estimate`."""
    raised: bool = False

    @classmethod
    def read(cls, stored: bytes | None) -> "Lesson":
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(stored or b"{}", type=cls)
        return cls()

    def under(self, served: int | None) -> "Lesson":
        """What still holds, now that the server claims this window."""
        if served in (self.served, None):
            return self
        return replace(self, window=None, max_input=None, served=served)

    def applied_to(self, model: Model) -> Model:
        if windows := [window for window in (self.served, self.window) if window]:
            window = min(windows if model.guessed else [*windows, model.window])
            model = dataclasses.replace(model, window=window, guessed=False)
        if self.max_input:
            window = max(model.window, self.max_input * model.guessed)
            model = dataclasses.replace(
                model, window=window, max_input=self.max_input, guessed=False
            )
        if self.scales:
            model = dataclasses.replace(model, tokenizer=rescaled(model.tokenizer, *self.scales))
        return model


def from_overflow(lesson: Lesson, job: Job, overflow: Overflow, attempt: int) -> Lesson:
    """A lesson by which the refused prompt no longer fits."""
    counted, output = job.tokens_sent, job.request.max_output or 0
    if overflow.window:
        lesson, room = replace(lesson, window=overflow.window), overflow.window - output
    elif overflow.max_input:
        lesson, room = replace(lesson, max_input=overflow.max_input), overflow.max_input
    else:
        return replace(lesson, window=int(counted * _SHRINK) + output)
    if overflow.prompt and overflow.prompt > counted:
        return replace(lesson, scales=_sample(job).fitted(overflow.prompt), raised=True)
    if counted <= room:
        guess = room * _UNDERCOUNT[bool(attempt)]
        return replace(lesson, scales=_sample(job).fitted(guess))
    return lesson


def from_usage(lesson: Lesson, job: Job, answer: Answer) -> Lesson:
    """The same lesson, unless the estimate is out of its band."""
    tokenizer, counted, reported = job.model.tokenizer, job.tokens_sent, _reported(answer)
    if not reported or isinstance(tokenizer, Vocabulary):
        return lesson
    unseen = _TOOL_INSTRUCTIONS if "tools" in job.request.fields else _TEMPLATE
    too_low = reported > counted * 1.02 + unseen
    slack = _SLACK_ONCE_RAISED if lesson.raised else _SLACK
    too_high = isinstance(tokenizer, Estimate) and reported < counted * slack
    if not (too_low or too_high) or _has_hidden_input(job) or _HOSTED_TOOL.search(answer.body):
        return lesson
    if too_low:
        return replace(lesson, scales=_sample(job).fitted(reported - unseen / 2), raised=True)
    # Reasoning that the provider leaves out is no sign of a better tokenizer.
    if _text_tokens(job) < counted * 0.8:
        return lesson
    return replace(lesson, scales=_sample(job).fitted(reported))


def is_short(job: Job, answer: Answer) -> bool:
    """A quick test of whether `truncation` could find anything."""
    return 0 < _reported(answer) < job.tokens_sent * _TRUNCATED


def truncation(job: Job, answer: Answer) -> str:
    """A warning, if the upstream counted far less than the text that it was sent."""
    reported = _reported(answer)
    sample = _sample(job)
    if reported >= sample.unscaled(sample.text_tokens) * _TRUNCATED:
        return ""
    return (
        f"the upstream counted {reported} input tokens of about {job.tokens_sent} sent, so it has "
        "probably truncated the prompt; set this model's window and use a mode that fits to it"
    )


def is_lasting(job: Job, overflow: Overflow) -> bool:
    """If a file or a hosted tool filled the window, that says nothing about the next prompt."""
    listed = job.services.model_named(job.model.name)
    expected = 0 if listed.guessed else listed.window
    size = overflow.prompt or overflow.window or overflow.max_input or expected
    counted = job.tokens_sent * _WORST_TOKENIZER + (job.request.max_output or 0)
    return size <= counted and not _has_hidden_input(job)


def overflow_in(error: bytes, job: Job) -> Overflow | None:
    """An overflow that a shorter prompt could cure."""
    overflow = read_overflow(error, job.sent.data if job.sent else b"")
    gives_limit = overflow and (overflow.window or overflow.max_input)
    return overflow if gives_limit or job.tokens_sent >= _SMALLEST_OVERFLOW else None


def _has_hidden_input(job: Job) -> bool:
    """The provider adds input that the proxy cannot count."""
    fields = job.request.fields
    tools = wire.load(bytes(fields.get("tools", b"[]")), _tool_types) or []
    return (
        any(message.media for message in _sent(job))
        or any(wire.is_set(fields, name) for name in _ADD_INPUT)
        or any(tool.type not in ("function", "custom") for tool in tools)
    )


def _reported(answer: Answer) -> int:
    return answer.usage.input if answer.usage and _PLACEHOLDER < answer.usage.input < 2**30 else 0


def _sent(job: Job) -> list[Message]:
    if job.plan is None or job.sent is job.request.body:
        return list(job.conversation.messages)
    return [job.conversation[index] for index in job.plan.kept]


def _text_tokens(job: Job) -> int:
    return job.tokens_sent - job.conversation.extra - sum(each.overhead for each in _sent(job))


def _sample(job: Job) -> Sample:
    plan = job.plan
    if plan is None or job.sent is job.request.body:
        texts = [part for message in job.conversation.messages for part in message.parts]
    else:
        texts = [part for index in plan.kept for part in plan.parts(index)]
        texts += [insert.parts[0] for insert in plan.inserts]
    dense = sum(map(dense_characters, texts))
    return Sample(as_estimate(job.model.tokenizer), job.tokens_sent, _text_tokens(job), dense)
