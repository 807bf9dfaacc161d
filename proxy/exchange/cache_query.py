"""Whether a request may use the cache, and what another must share to have its answer."""

import re
from typing import Any

import msgspec

from proxy.cache.matching.changing import changes_with_time
from proxy.cache.matching.normalise import LONGEST_QUESTION, orders_reworking
from proxy.cache.options import CacheOptions
from proxy.cache.query import CacheQuery
from proxy.core.body import digest
from proxy.core.conversation import Conversation, Message
from proxy.core.memo import Memo
from proxy.dialects import wire
from proxy.exchange.headers import ARCHIVE
from proxy.exchange.stages import Gathered, Parsed

# Every other field counts, so one that a provider adds tomorrow is safe.
_NO_EFFECT = frozenset(
    {
        "stream",
        "stream_options",
        "user",
        "safety_identifier",
        "metadata",
        "service_tier",
        "prompt_cache_key",
        "prompt_cache_options",
        "prompt_cache_retention",
    }
)
_MAX_AGE = re.compile(r'max-age="?(\d{1,12})')
_MCP_TOOL = re.compile(rb'"type"\s*:\s*"mcp"')
_LONGEST_ITEM = 20 * LONGEST_QUESTION
_orders: Memo[bytes, bool] = Memo(20_000)


def may_read(parsed: Parsed) -> bool:
    return "no-cache" not in _directives(parsed) and not _acts_upstream(parsed)


def may_write(parsed: Parsed) -> bool:
    """Text that a caller keeps out of the archive stays out of the cache too."""
    is_private = "no-store" in _directives(parsed) or ARCHIVE in parsed.inbound.headers
    return not (is_private or parsed.dry_run or _acts_upstream(parsed))


def query_of(gathered: Gathered, options: CacheOptions) -> CacheQuery:
    parsed, lifetime = gathered.parsed, options.lifetime
    request, question = parsed.request, parsed.conversation.question_text
    listed = parsed.dialect.list_field
    last = request.items[-1] if request.items else request.fields.get(listed, b"")
    setting: list[object] = [
        parsed.dialect.name,
        sorted(
            h for h in parsed.inbound.headers.items() if h[0].startswith(("anthropic-", "openai-"))
        ),
        str(
            parsed.route.url(parsed.inbound.path_prefix + parsed.dialect.path, parsed.inbound.query)
        ),
        parsed.selection.label,
        bytes(parsed.selection.mode.as_json),
        parsed.budget,
        parsed.turns,
        gathered.materials,
        [
            (name, memoryview(value))
            for name, value in sorted(request.fields.items(), key=lambda field: field[0])
            if name != listed and name not in _NO_EFFECT
        ],
        b"".join(request.digests[:-1]),
    ]
    if not parsed.scope.user and not options.share_between_users:
        setting += _what_tells_callers_apart(parsed)
    earlier = digest(msgspec.msgpack.encode(setting))
    context = None
    if len(last) <= _LONGEST_ITEM and _may_be_reworded(parsed):
        message = wire.load(bytes(last), msgspec.json.decode)
        context = digest(earlier + msgspec.json.encode(_without(message, question)))
    if is_changing := _is_changing(parsed):
        lifetime = min(lifetime, options.changing_lifetime_seconds)
    max_age = _MAX_AGE.search(_directives(parsed))
    return CacheQuery(
        parsed.scope,
        digest(earlier + digest(last)),
        context,
        question[:LONGEST_QUESTION],
        min(int(max_age[1]), lifetime) if max_age else lifetime,
        is_changing,
        options.share_between_users,
    )


def _what_tells_callers_apart(parsed: Parsed) -> list[object]:
    """With no user named, whatever else the client names may stand for a person."""
    cache_key = bytes(parsed.request.fields.get("prompt_cache_key", b""))
    return [parsed.scope.session, parsed.scope.task, cache_key]


def _directives(parsed: Parsed) -> str:
    return parsed.inbound.headers.get("cache-control", "").lower()


def _acts_upstream(parsed: Parsed) -> bool:
    """Whether the provider runs tools with effects, which a stored answer would only claim."""
    fields = parsed.request.fields
    return (
        wire.is_set(fields, "mcp_servers")
        or wire.is_set(fields, "container")
        or _MCP_TOOL.search(fields.get("tools", b"")) is not None
    )


def _is_changing(parsed: Parsed) -> bool:
    """After a tool's result or a long text, the state that is asked about is in the request."""
    question = parsed.conversation.question_text
    return _asks_briefly(parsed) and not orders_reworking(question) and changes_with_time(question)


def _may_be_reworded(parsed: Parsed) -> bool:
    """Only a question that is one plain text."""
    conversation = parsed.conversation
    return (
        _asks_briefly(parsed)
        and len(conversation[conversation.question].parts) == 1
        and not any(message.media for message in conversation.outlines)
    )


def _asks_briefly(parsed: Parsed) -> bool:
    """Whether it ends in a short question, outside any tool loop or job of rewriting."""
    conversation = parsed.conversation
    return (
        conversation.voices.endswith("u")
        and not parsed.scope.task
        and len(conversation.question_text) <= LONGEST_QUESTION
        and not orders_reworking(parsed.selection.mode.system)
        and not any(map(_orders_reworking, _instructions(conversation)))
    )


def _instructions(conversation: Conversation) -> list[Message]:
    """Where a standing order would be: in the opening, or in the exchange just before."""
    earlier = conversation.messages[:-1]
    return [*earlier[: min(conversation.lead, 4) + 1], *earlier[-2:]]


def _orders_reworking(message: Message) -> bool:
    return _orders.fetch(message.digest, lambda: orders_reworking(message.text))


def _without(value: Any, text: str, name: str = "text") -> Any:
    """A message with its text blanked, so that its name and unknown members still count."""
    if isinstance(value, dict):
        return {key: _without(member, text, key) for key, member in value.items()}
    if isinstance(value, list):
        return [_without(element, text, name) for element in value]
    return "" if value == text and name in ("content", "text") else value
