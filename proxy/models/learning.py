"""What an upstream's refusals and usage figures say about its window and its tokenizer."""

import re

import msgspec
from msgspec.structs import replace

from proxy.core.answer import Answer
from proxy.core.conversation import Message
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Request
from proxy.dialects import wire
from proxy.models.calibration import Sample, as_estimate
from proxy.models.corrections import Corrections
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


class SentPrompt(msgspec.Struct, frozen=True):
    """A prompt that went to an upstream, by the proxy's count."""

    request: Request
    model: Model
    plan: Plan
    """The plan that it was made by, which may be one that changes nothing."""
    data: bytes


def from_overflow(
    known: Corrections, sent: SentPrompt, overflow: Overflow, attempt: int
) -> Corrections:
    """Corrections by which the refused prompt no longer fits."""
    counted, output = sent.plan.tokens, sent.request.max_output or 0
    if overflow.window:
        known, room = replace(known, window=overflow.window), overflow.window - output
    elif overflow.max_input:
        known, room = replace(known, max_input=overflow.max_input), overflow.max_input
    else:
        return replace(known, window=int(counted * _SHRINK) + output)
    if overflow.prompt and overflow.prompt > counted:
        return replace(known, scales=_sample(sent).fitted(overflow.prompt), raised=True)
    if counted <= room:
        guess = room * _UNDERCOUNT[bool(attempt)]
        return replace(known, scales=_sample(sent).fitted(guess))
    return known


def from_usage(known: Corrections, sent: SentPrompt, answer: Answer) -> Corrections:
    """The same corrections, unless the estimate is out of its band."""
    tokenizer, counted, reported = sent.model.tokenizer, sent.plan.tokens, _reported(answer)
    if not reported or isinstance(tokenizer, Vocabulary):
        return known
    unseen = _TOOL_INSTRUCTIONS if "tools" in sent.request.fields else _TEMPLATE
    too_low = reported > counted * 1.02 + unseen
    slack = _SLACK_ONCE_RAISED if known.raised else _SLACK
    too_high = isinstance(tokenizer, Estimate) and reported < counted * slack
    if not (too_low or too_high) or _has_hidden_input(sent) or _HOSTED_TOOL.search(answer.body):
        return known
    if too_low:
        return replace(known, scales=_sample(sent).fitted(reported - unseen / 2), raised=True)
    # Reasoning that the provider leaves out is no sign of a better tokenizer.
    if _text_tokens(sent) < counted * 0.8:
        return known
    return replace(known, scales=_sample(sent).fitted(reported))


def is_short(sent: SentPrompt, answer: Answer) -> bool:
    """A quick test of whether `truncation` could find anything."""
    return 0 < _reported(answer) < sent.plan.tokens * _TRUNCATED


def truncation(sent: SentPrompt, answer: Answer) -> str:
    """A warning, if the upstream counted far less than the text that it was sent."""
    reported = _reported(answer)
    sample = _sample(sent)
    if reported >= sample.unscaled(sample.text_tokens) * _TRUNCATED:
        return ""
    return (
        f"the upstream counted {reported} input tokens of about {sent.plan.tokens} sent, so it has "
        "probably truncated the prompt; set this model's window and use a mode that fits to it"
    )


def is_lasting(sent: SentPrompt, overflow: Overflow, listed: Model) -> bool:
    """Whether an overflow tells of the next prompt too. One that a file brought does not."""
    expected = 0 if listed.guessed else listed.window
    size = overflow.prompt or overflow.window or overflow.max_input or expected
    counted = sent.plan.tokens * _WORST_TOKENIZER + (sent.request.max_output or 0)
    return size <= counted and not _has_hidden_input(sent)


def overflow_in(error: bytes, sent: SentPrompt) -> Overflow | None:
    """An overflow that a shorter prompt could cure."""
    overflow = read_overflow(error, sent.data)
    gives_limit = overflow and (overflow.window or overflow.max_input)
    return overflow if gives_limit or sent.plan.tokens >= _SMALLEST_OVERFLOW else None


def _has_hidden_input(sent: SentPrompt) -> bool:
    """Whether the provider adds input that the proxy cannot count."""
    fields = sent.request.fields
    tools = wire.load(bytes(fields.get("tools", b"[]")), _tool_types) or []
    return (
        any(message.media for message in _kept(sent))
        or any(wire.is_set(fields, name) for name in _ADD_INPUT)
        or any(tool.type not in ("function", "custom") for tool in tools)
    )


def _reported(answer: Answer) -> int:
    return answer.usage.input if answer.usage and _PLACEHOLDER < answer.usage.input < 2**30 else 0


def _kept(sent: SentPrompt) -> list[Message]:
    return [sent.plan.conversation[index] for index in sent.plan.kept]


def _text_tokens(sent: SentPrompt) -> int:
    overhead = sum(message.overhead for message in _kept(sent))
    return sent.plan.tokens - sent.plan.conversation.extra - overhead


def _sample(sent: SentPrompt) -> Sample:
    plan = sent.plan
    texts = [part for index in plan.kept for part in plan.parts(index)]
    texts += [insert.parts[0] for insert in plan.inserts]
    dense = sum(map(dense_characters, texts))
    return Sample(as_estimate(sent.model.tokenizer), plan.tokens, _text_tokens(sent), dense)
