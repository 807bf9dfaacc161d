"""All the prefixes of a prompt whose text is at hand. A record keeps only a sample of them."""

from bisect import bisect_left
from itertools import accumulate, pairwise
from zlib import crc32

from proxy.archive.prefixes import AHEAD_OF_MESSAGES, Prefixes
from proxy.core.body import Item
from proxy.core.conversation import Conversation, Message
from proxy.core.model import Model
from proxy.core.plan import Plan
from proxy.core.protocols import Request
from proxy.dialects import wire
from proxy.dialects.content import CACHE_MARKERS, text_of
from proxy.dialects.grouping import Regrouped
from proxy.dialects.markers import Markers
from proxy.review.billing.provider_cache import Visit

# A prefix can end inside a message, as when one instruction opens many texts. It is looked for at
# these numbers of characters, which lie about one part in a hundred apart.
_ENDS = list(accumulate(range(1400), lambda end, _: end + max(32, end // 100), initial=32))


def ahead_of_messages(request: Request) -> dict[str, bytes]:
    """The fields that every prefix depends on, however their JSON is spaced or marked."""
    given = {name: request.fields.get(name) for name in AHEAD_OF_MESSAGES}
    return {name: _unmarked(value) for name, value in given.items() if value is not None}


def visit_of(request: Request, prompt: Conversation, model: Model, output: int) -> Visit:
    """`prompt` is the request, read for this model."""
    prefixes = _every_prefix(request, prompt, model)
    return Visit(prefixes, prompt.tokens, output)


def _every_prefix(request: Request, prompt: Conversation, model: Model) -> Prefixes:
    markers = Markers.of(request, model)
    marked = _marked(prompt, model, markers) if markers else {}
    key = crc32(b"".join(ahead_of_messages(request).values()))
    keys, sizes, breakpoints = [key], [prompt.extra], []
    if markers and (seconds := markers.lifetime_in(request.fields.get("tools", b""))):
        breakpoints.append((0, seconds))
    for index, message in enumerate(prompt.messages):
        seconds, unmarked = marked.get(index, (0, 0))
        start, ends = sizes[-1], list[int]()
        if unmarked or index <= prompt.lead or index >= prompt.question:
            ends = _add_inner(message, keys, sizes)
        key = hash((key, message.digest))
        keys.append(key)
        sizes.append(start + message.tokens)
        if seconds:
            after = sum(end > len(message.text) - unmarked for end in ends) + 1 if unmarked else 0
            breakpoints.append((len(keys) - 1 - after, seconds))
    return Prefixes(keys, sizes, breakpoints)


def _add_inner(message: Message, keys: list[int], sizes: list[int]) -> list[int]:
    """Add the prefixes that end inside a message's text, and give those ends."""
    text, start, key = message.text, sizes[-1], hash((keys[-1], message.role))
    # A picture or a document may stand anywhere among the text.
    ends = [] if message.media else _ENDS[: bisect_left(_ENDS, len(text))]
    for begin, end in pairwise([0, *ends]):
        key = hash((key, text[begin:end]))
        keys.append(key)
        sizes.append(start + (message.tokens - message.overhead) * end // len(text))
    return ends


def _marked(prompt: Conversation, model: Model, markers: Markers) -> dict[int, tuple[int, int]]:
    """By message: the seconds that its marker asks for, and the characters after the marker."""
    plan = Plan.untouched(prompt, model.tokenizer)
    regrouped = Regrouped.of(plan)
    last_message = {kept.item: kept.message for kept in regrouped.kept(plan)}
    items = map(regrouped.item_at, range(len(regrouped.readings)))
    marked = {
        last_message[at]: (seconds, _characters_after_marker(item))
        for at, item in enumerate(items)
        if (seconds := markers.lifetime_in(item))
    }
    if markers.at_end:
        marked[len(prompt) - 1] = markers.at_end, 0
    return marked


def _characters_after_marker(item: Item) -> int:
    content, count = wire.load_object(bytes(item)).get("content"), 0
    for part in reversed(content) if isinstance(content, list) else ():
        if isinstance(part, dict) and any(name in part for name in CACHE_MARKERS):
            return count
        count += len(text_of(part) or "")
    return 0


def _unmarked(field: Item) -> bytes:
    value = wire.load_object(b'{"value":%b}' % bytes(field)).get("value")
    for tool in value if isinstance(value, list) else ():
        for name in CACHE_MARKERS if isinstance(tool, dict) else ():
            tool.pop(name, None)
    return bytes(wire.encode(value))
