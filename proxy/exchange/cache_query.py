"""Whether a request may use the cache, and what another must share to have its answer."""

import re
from typing import Any

import msgspec

from proxy.cache.matching.normalise import LONGEST_QUESTION, orders_reworking
from proxy.cache.query import CacheQuery
from proxy.core.body import digest
from proxy.core.conversation import Conversation, Message
from proxy.core.memo import Memo
from proxy.dialects import wire
from proxy.exchange.job import Job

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


def may_read(job: Job) -> bool:
    return "no-cache" not in _directives(job) and not _acts_upstream(job)


def may_write(job: Job) -> bool:
    """Text that a caller keeps out of the archive stays out of the cache too."""
    is_private = "no-store" in _directives(job) or job.inbound.headers.get("x-context-archive")
    return not (is_private or job.dry_run or _acts_upstream(job))


def query_of(job: Job, lifetime: float) -> CacheQuery:
    request, question = job.request, job.conversation.question_text
    listed = "messages" if "messages" in request.fields else "input"
    last = request.items[-1] if request.items else request.fields.get(listed, b"")
    setting = [
        job.inbound.dialect.name,
        sorted(
            h for h in job.inbound.headers.items() if h[0].startswith(("anthropic-", "openai-"))
        ),
        str(job.route.url(job.inbound.dialect.path, job.inbound.query)),
        job.selection.label,
        bytes(job.selection.mode.as_json),
        job.budget,
        job.turns,
        job.materials,
        [
            (name, memoryview(value))
            for name, value in sorted(request.fields.items(), key=lambda field: field[0])
            if name != listed and name not in _NO_EFFECT
        ],
        b"".join(request.digests[:-1]),
    ]
    earlier = digest(msgspec.msgpack.encode(setting))
    context = None
    if len(last) <= _LONGEST_ITEM and _may_be_reworded(job):
        message = wire.load(bytes(last), msgspec.json.decode)
        context = digest(earlier + msgspec.json.encode(_without(message, question)))
    max_age = _MAX_AGE.search(_directives(job))
    return CacheQuery(
        job.scope,
        digest(earlier + digest(last)),
        context,
        question[:LONGEST_QUESTION],
        min(int(max_age[1]), lifetime) if max_age else lifetime,
    )


def _directives(job: Job) -> str:
    return job.inbound.headers.get("cache-control", "").lower()


def _acts_upstream(job: Job) -> bool:
    """The provider runs tools with effects of their own, which a stored answer would only claim."""
    fields = job.request.fields
    return (
        wire.is_set(fields, "mcp_servers")
        or wire.is_set(fields, "container")
        or _MCP_TOOL.search(fields.get("tools", b"")) is not None
    )


def _may_be_reworded(job: Job) -> bool:
    """Only a short question of plain text, outside any tool loop or job of rewriting."""
    conversation = job.conversation
    if not conversation.roles.endswith("u") or conversation.roles.endswith("tu") or job.scope.task:
        return False
    parts = conversation[conversation.question].parts
    return (
        len(parts) == 1
        and len(parts[0]) <= LONGEST_QUESTION
        and not any(message.media for message in conversation.messages)
        and not orders_reworking(job.selection.mode.system)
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
