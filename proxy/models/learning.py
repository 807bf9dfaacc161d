"""What an upstream's refusals and usage figures say about its window and its tokenizer."""

import re
from functools import partial

import msgspec
from msgspec.structs import replace

from proxy.core.answer import Answer
from proxy.core.conversation import Message
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Request
from proxy.core.threads import offload
from proxy.dialects import wire
from proxy.engine.pictures import BYTES_PER_TOKEN
from proxy.models.calibration import Sample, as_estimate
from proxy.models.corrections import Corrections
from proxy.models.overflow import Overflow, Size, read_overflow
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
_SHRINK = (0.7, 0.5)
# No vocabulary counts more than this many times the estimate.
_WORST_TOKENIZER = 6
_SMALLEST_OVERFLOW = 1000
_ADD_INPUT = ("prompt", "web_search_options", "mcp_servers", "container")
_IMAGE = re.compile(rb'"type"\s*:\s*"(?:image|image_url|input_image|computer_screenshot)"')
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

    @property
    def output(self) -> int:
        """The output limit that went with it, or 0."""
        return self.plan.max_output or self.request.max_output or 0


def from_overflow(
    known: Corrections, sent: SentPrompt, overflow: Overflow, attempt: int
) -> Corrections:
    """Corrections by which the refused request no longer fits."""
    limit, shrink = overflow.limit, _SHRINK[bool(attempt)]
    if overflow.of == "output":
        return replace(known, max_output=limit)
    if overflow.of == "images":
        return replace(known, max_images=limit or max(int(_images(sent) * shrink), 1))
    if overflow.of == "bytes":
        return replace(known, max_bytes=_as_planned(sent, limit or int(len(sent.data) * shrink)))
    if limit is None:
        return replace(known, window=int(sent.plan.tokens * _SHRINK[0]) + sent.output)
    # A limit on the input is mostly the window too, which the answer needs its share of.
    if overflow.of == "input" and sent.model.max_input:
        return _recounted(replace(known, max_input=limit), sent, overflow, limit, attempt)
    return _recounted(replace(known, window=limit), sent, overflow, limit - sent.output, attempt)


def _as_planned(sent: SentPrompt, size: int) -> int:
    """A size in bytes as a plan reckons it, which is less where text has many bytes to a token."""
    if _images(sent):
        return size
    return min(size, size * sent.plan.tokens * BYTES_PER_TOKEN // len(sent.data))


def _recounted(
    known: Corrections, sent: SentPrompt, overflow: Overflow, room: int, attempt: int
) -> Corrections:
    """With a higher estimate, if the upstream counted more or the prompt seemed to fit."""
    counted = sent.plan.tokens
    seemed_to_fit = counted <= room
    unexplained = counted if seemed_to_fit else counted + _unseen(sent)
    if overflow.prompt and overflow.prompt > unexplained:
        return replace(known, scales=_sample(sent).fitted(overflow.prompt), raised=True)
    if seemed_to_fit:
        return replace(known, scales=_sample(sent).fitted(room * _UNDERCOUNT[bool(attempt)]))
    return known


def from_usage(known: Corrections, sent: SentPrompt, answer: Answer) -> Corrections:
    """The same corrections, unless the estimate is out of its band."""
    tokenizer, counted, reported = sent.model.tokenizer, sent.plan.tokens, _reported(answer)
    if not reported or isinstance(tokenizer, Vocabulary):
        return known
    unseen = _unseen(sent)
    too_low = reported > counted * 1.02 + unseen
    slack = _SLACK_ONCE_RAISED if known.raised else _SLACK
    too_high = isinstance(tokenizer, Estimate) and reported < counted * slack
    if not (too_low or too_high) or _has_hidden_input(sent) or _HOSTED_TOOL.search(answer.body):
        return known
    if too_low:
        return replace(known, scales=_sample(sent).fitted(reported - unseen / 2), raised=True)
    # Reasoning that the provider leaves out is no sign of a better tokenizer.
    if _text_tokens(sent) + sent.plan.conversation.extra < counted * 0.8:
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
    if overflow.of in ("output", "images", "bytes"):
        return True
    expected = 0 if listed.guessed else listed.window
    size = overflow.prompt or overflow.limit or expected
    return size <= sent.plan.tokens * _WORST_TOKENIZER + sent.output and not _has_hidden_input(sent)


async def overflow_in(error: bytes, sent: SentPrompt, status: int = 400) -> Overflow | None:
    """An overflow that a smaller request could cure."""
    size = Size(sent.plan.tokens, sent.output, _images(sent), sent.data)
    read = partial(read_overflow, error, size, status)
    overflow = await offload(len(error) + len(sent.data) // 20, read)
    is_evident = overflow and (overflow.limit or overflow.of == "images")
    return overflow if is_evident or sent.plan.tokens >= _SMALLEST_OVERFLOW else None


def _unseen(sent: SentPrompt) -> int:
    return _TOOL_INSTRUCTIONS if "tools" in sent.request.fields else _TEMPLATE


def _images(sent: SentPrompt) -> int:
    """Counted in the body, where those that a plan has left out are gone."""
    return len(_IMAGE.findall(sent.data))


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
