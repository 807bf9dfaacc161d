"""Where a provider's cache could pick a prompt up: figures that a record keeps beside its counts.

They are taken while a request is served, so they sample it and never walk its history. A prefix
goes by a checksum of the opening and of its own last two messages, so a short one cannot be
guessed from it alone. Its size stands in for the rest.
"""

from collections.abc import Mapping, Sequence
from zlib import crc32

import msgspec

from proxy.core.body import Body, Item
from proxy.core.conversation import Conversation
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Request
from proxy.dialects.markers import Markers

AHEAD_OF_MESSAGES = {
    "tools": "tool definitions",
    "functions": "tool definitions",
    "response_format": "output schema",
    "output_config": "output settings",
    "text": "output settings",
    "prompt_cache_key": "prompt_cache_key",
}
"""The fields that two prompts must share before any of their messages can be read from a cache."""

_SMALLEST = 64
_OPENING = 3
_ENDING = 3
_FURTHEST_BACK = 40


class Prefixes(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Some prefixes of one prompt, shortest first."""

    keys: list[int]
    sizes: list[int]
    """In the proxy's tokens."""
    breakpoints: list[tuple[int, int]] = []
    """Those that are marked: an index into `keys`, and the seconds to keep it."""


class Footprint(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What a request leaves in a provider's cache, and what it would have left untouched."""

    counting: int
    """Sizes can be compared only between footprints that agree on this."""
    is_priced: bool
    """False too for a model that has a list price, but ran on the operator's own server."""
    received: Prefixes
    sent: Prefixes | None = None
    """None if the request went as it came."""


read_footprint = msgspec.msgpack.Decoder(Footprint).decode


def footprint(
    request: Request, conversation: Conversation, model: Model, rewrite: tuple[Plan, Body] | None
) -> bytes:
    if conversation.tokens < _SMALLEST and not rewrite:
        return msgspec.msgpack.encode(Footprint(0, model.prices is not None, Prefixes([], [])))
    seed, markers = _seed_of(request), Markers.of(request, model)
    sizes = _received_sizes(conversation)
    kept = range(len(conversation))
    received = _sampled(conversation, kept, sizes, seed, markers, request.body)
    sent = None
    if rewrite:
        plan, body = rewrite
        markers = Markers.of(request, model, body)
        sent = _sampled(plan.conversation, plan.kept, _planned_sizes(plan), seed, markers, body)
    found = Footprint(crc32(model.counting.encode()), model.prices is not None, received, sent)
    return msgspec.msgpack.encode(found)


def _seed_of(request: Request) -> int:
    seed = 0
    for name in AHEAD_OF_MESSAGES:
        if name in request.fields:
            seed = crc32(request.fields[name], seed)
    return seed


def _received_sizes(conversation: Conversation) -> dict[int, int]:
    """Tokens by number of messages: at both ends, and at round numbers that later turns share."""
    count, answer = len(conversation), conversation.roles.rfind("a")
    lengths = {*range(1, _OPENING + 1), *range(count - _ENDING, count + 1), conversation.lead}
    lengths.update((answer - 1, answer, answer + 1))
    lengths.update([count >> bits << bits for bits in range(2, count.bit_length())])
    offsets, extra = conversation.offsets, conversation.extra
    return {length: extra + offsets[length] for length in lengths if 0 < length <= count}


def _planned_sizes(plan: Plan) -> dict[int, int]:
    """The same for a plan's prompt: its system prompt, and its end back to the previous answer."""
    conversation, kept = plan.conversation, plan.kept
    added = dict.fromkeys((conversation.lead - 1, conversation.question), 0)
    for insert in plan.inserts:
        if insert.place in ("system", "question"):
            added[plan.host(insert.place)] += insert.tokens
    previous_answer = conversation.roles.rfind("a")
    sizes, size = {}, plan.tokens
    for length in range(len(kept), max(len(kept) - _FURTHEST_BACK, conversation.lead), -1):
        sizes[length], index = size, kept[length - 1]
        if index < previous_answer - _ENDING:
            break
        size -= plan.size(index) + added.get(index, 0)
    if lead := conversation.lead:
        sizes[lead] = conversation.extra + conversation.offsets[lead] + added[lead - 1]
    return sizes


def _sampled(
    conversation: Conversation,
    kept: Sequence[int],
    sizes: Mapping[int, int],
    seed: int,
    markers: Markers | None,
    body: Body,
) -> Prefixes:
    messages, seeds = conversation.outlines, [seed]
    for index in kept[:_OPENING]:
        seeds.append(crc32(messages[index].digest, seeds[-1]))
    lengths = [length for length in sorted(sizes) if sizes[length] >= _SMALLEST]
    keys = [
        seeds[n]
        if n <= _OPENING
        else crc32(messages[kept[n - 2]].digest + messages[kept[n - 1]].digest, seeds[-1] + n)
        for n in lengths
    ]
    breakpoints = []
    if markers and lengths:
        marked = _marked(conversation, len(kept), markers, body)
        breakpoints = [(at, marked[n]) for at, n in enumerate(lengths) if marked.get(n)]
    return Prefixes(keys, [sizes[length] for length in lengths], breakpoints)


def _marked(conversation: Conversation, count: int, markers: Markers, body: Body) -> dict[int, int]:
    """Seconds by number of messages, from the places where clients and plans put markers."""
    lead, items = conversation.lead, body.items
    answer = conversation.roles.rfind("a") + count - len(conversation)
    system_items = 0 if markers.has_system_field else lead
    places: list[tuple[int, Sequence[Item]]] = [
        (lead, [*items[:system_items], body.head, body.tail]),
        (lead + 1, items[system_items : system_items + 1]),
        (answer, items[-3:-2]),
        (answer + 1, items[-2:-1]),
        (count, items[-1:]),
    ]
    marked = {}
    for length, texts in places:
        if seconds := next(filter(None, map(markers.lifetime_in, texts)), 0):
            marked[length] = seconds
    if markers.at_end:
        marked.setdefault(count, markers.at_end)
    return marked
