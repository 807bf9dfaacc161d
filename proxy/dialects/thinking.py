"""Claude's signed thinking, which newer models accept only after the very prefix it was made for.

A rewrite changes that prefix. The provider can tell which blocks still hold and the proxy cannot,
so the blocks stay as they are and the provider is asked to drop those that do not.
"""

import re
from collections.abc import Mapping

from proxy.core.body import Body, Item
from proxy.dialects import wire
from proxy.dialects.content import RenderedItem

MISMATCH = "bound to a different conversation"
"""In the error that a block brings once it no longer holds."""

_BETA = "thinking-binding-controls-2026-08-01"
_BLOCK_TYPES = ("thinking", "redacted_thinking")
_BLOCK = re.compile(rb'"type"\s*:\s*"(?:redacted_)?thinking"')


def allow_edits(entries: list[RenderedItem], fields: wire.Fields) -> list[RenderedItem]:
    """Change `fields` so that stale blocks are dropped, or else give the entries without any."""
    if not any(_BLOCK.search(item) for _, item in entries):
        return entries
    # A model that binds its thinking thinks by default.
    config = wire.field(fields, "thinking", wire.Json | None) or {"type": "adaptive"}
    if config.get("type") not in ("adaptive", "enabled"):
        stripped = [(message, _stripped(item)) for message, item in entries]
        return [(message, item) for message, item in stripped if item]
    binding = config.get("block_binding")
    binding = binding if isinstance(binding, dict) else {}
    # A caller who has chosen a behaviour gets it.
    if not binding.get("prefix_mismatch_behavior"):
        binding["prefix_mismatch_behavior"] = "drop_block"
        fields["thinking"] = wire.encode({**config, "block_binding": binding})
    return entries


def _stripped(item: Item) -> Item | None:
    """The other kinds of `thinking` have no such setting. Removing every block is always valid."""
    if not _BLOCK.search(item):
        return item
    message = wire.read(item, wire.Json, "messages")
    message.pop("thinking_blocks", None)
    if isinstance(blocks := message.get("content"), list):
        message["content"] = [
            block
            for block in blocks
            if not (isinstance(block, dict) and block.get("type") in _BLOCK_TYPES)
        ]
    return wire.encode(message) if message.get("content") or message.get("tool_calls") else None


def beta_header(body: Body, headers: Mapping[str, str]) -> dict[str, str]:
    """The header that the provider wants with that setting, if the body has it."""
    betas = headers.get("anthropic-beta", "")
    if _BETA in betas or not any(b'"block_binding"' in end for end in (body.head, body.tail)):
        return {}
    return {"anthropic-beta": ",".join(filter(None, (betas, _BETA)))}
