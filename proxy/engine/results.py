"""Making tool results smaller in place."""

from collections.abc import Iterable

from proxy.core.conversation import Message
from proxy.core.memo import Memo
from proxy.core.model import Tokenizer
from proxy.core.plan import Plan
from proxy.text.shorten import shorten

_shortened: Memo[tuple[bytes, int, str], tuple[str, int]] = Memo(
    8_000_000, lambda short: 200 + len(short[0])
)


def shorten_results(plan: Plan, among: Iterable[int], excess: int, why: str) -> Plan:
    """Save `excess` tokens by cutting the largest results down to one common size."""
    conversation = plan.conversation
    # Without native tools, what comes back in the middle of a loop may be unlabelled output.
    output = "th" if conversation.has_tools else "tw"
    sizes = {
        index: plan.size(index) - conversation[index].overhead
        for index in among
        if conversation.voices[index] in output
    }
    room, waiting = sum(sizes.values()) - excess, len(sizes)
    for index in sorted(sizes, key=sizes.__getitem__):
        before = plan.tokens
        if sizes[index] > room // waiting:
            plan = shorten_message(plan, index, max(room // waiting, 0), why)
        room -= sizes[index] - (before - plan.tokens)
        waiting -= 1
    return plan


def shorten_message(plan: Plan, index: int, tokens: int, why: str) -> Plan:
    message = plan.conversation[index]
    text, size = shortened(message, tokens, plan.tokenizer)
    if size + message.overhead >= plan.size(index):
        return plan
    reason = f"shortened from {message.tokens} tokens by whole lines or elements, {why}"
    return plan.rewrite(index, as_parts(message, text), reason, tokens=size)


def shortened(message: Message, tokens: int, tokenizer: Tokenizer) -> tuple[str, int]:
    """The text within `tokens`, and its size."""

    def compute() -> tuple[str, int]:
        text = shorten(message.text, tokens, tokenizer)
        return text, tokenizer.count(text)

    return _shortened.fetch((message.digest, tokens, tokenizer.name), compute)


def as_parts(message: Message, text: str) -> tuple[str, ...]:
    """One text in place of all of a message's parts."""
    return (text, *[""] * (len(message.parts) - 1))
