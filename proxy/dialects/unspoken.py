"""The text that a model reads and a plan does not: thinking, documents, hosted tools' work."""

from typing import Any

from proxy.core.conversation import Conversation
from proxy.core.plan import Plan
from proxy.core.protocols import Request
from proxy.core.transcript import full_text
from proxy.dialects.counted import NO_COUNT
from proxy.dialects.grouping import Regrouped
from proxy.dialects.readable import Readable, decoded, opened, readable_in


def unspoken_in(request: Request, conversation: Conversation) -> list[list[Readable]]:
    """For each message, what its items hold besides its `full_text`. This may wait for a worker."""
    whole = Plan.untouched(conversation, NO_COUNT)
    view = Regrouped.of(whole)
    ahead = len(view.readings) - len(request.items)  # a system prompt that is a field of its own
    found: list[list[Readable]] = [[] for _ in conversation.outlines]
    for kept in view.kept(whole):
        if kept.item < ahead:
            continue
        item = decoded(bytes(request.items[kept.item - ahead]))
        spoken = full_text(conversation[kept.message])
        parts = opened(readable_in(_own_blocks(item, kept.piece.blocks)))
        found[kept.message] += [p for p in parts if p.kind != "id" and p.text not in spoken]
    return found


def _own_blocks(item: Any, positions: tuple[int, ...]) -> Any:
    """The share of an item that one of its pieces was read from."""
    if positions and isinstance(item["content"], list):
        return [item["content"][position] for position in positions]
    return item
