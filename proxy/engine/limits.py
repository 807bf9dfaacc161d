"""How large a prompt may be: by the model's window, the caller's budget and the mode's cap."""

import math

import msgspec
from msgspec.structs import replace

from proxy.core.conversation import Conversation
from proxy.core.model import Model
from proxy.engine.compaction import is_compaction
from proxy.engine.given import just_given
from proxy.engine.pictures import BYTES_PER_TOKEN

_USEFUL_OUTPUT = 4096


class Limits(msgspec.Struct, frozen=True):
    """How many input tokens a prompt may have."""

    target: int
    """What steps aim to stay within."""
    hard: int | None
    """Past this the request is refused. None when nothing certain is known."""
    target_name: str
    hard_name: str = ""
    assumed: bool = False
    """The target comes from a guess at the model's window."""
    for_given: int = 0
    """The part of the target by which a cap was raised for texts that were just given."""
    has_budget: bool = False
    """The caller gave a budget, which takes the place of any cap."""
    fills: bool = False
    """The answer will replace the client's history, so it gets all of that which fits."""
    asked_output: int | None = None
    """The request's own output limit."""
    most_output: int | None = None
    """The largest output limit that the upstream is known to take."""
    shared: int | None = None
    """What the prompt and the output may take together, where that is certain."""


def limits_for(
    model: Model,
    output_share: float,
    *,
    cap: int | None,
    budget: int | None = None,
    max_output: int | None = None,
    conversation: Conversation | None = None,
) -> Limits:
    """`output_share` of the window is left for the answer, if the request sets no limit."""
    conversation = conversation or Conversation([])
    fixed = conversation.extra + conversation.offsets[conversation.lead]
    window = model.window
    # Chat templates and framing vary by a few tokens that cannot be counted from here.
    margin = max(32, window // 50)

    def room_beside(output: int) -> tuple[int, str]:
        room = max(min(window - output, model.max_input or window) - margin, 0)
        kind = "assumed window" if model.guessed else "window"
        return room, f"the {kind} of {window} less {output} for output and {margin} as margin"

    asked, most_output = max_output, model.max_output if model.enforces_output else None
    if max_output and most_output:
        max_output = min(max_output, most_output)
    output = max_output or min(int(window * output_share), model.max_output or window)
    # The request's limit gives way, rather than leave the conversation less room than the answer.
    least = (
        min(output, max(window // 8, min(_USEFUL_OUTPUT, window // 4))) if max_output else output
    )
    by_window = room_beside(output if 2 * output <= window - fixed else least)

    hard = [] if model.guessed else [room_beside(least)]
    soft = [] if model.guessed and budget is not None else [by_window]
    if budget is not None:
        hard.append((budget, "X-Context-Budget"))
    if model.max_bytes:
        soft.append((model.max_bytes // BYTES_PER_TOKEN, "the upstream's limit in bytes"))
    target = min(hard + soft)
    limit, limit_name = min(hard) if hard else (None, "")
    limits = Limits(
        target=target[0],
        hard=limit,
        target_name=target[1],
        hard_name=limit_name,
        assumed=model.guessed and target == by_window,
        has_budget=budget is not None,
        fills=is_compaction(conversation),
        asked_output=asked,
        most_output=most_output,
        shared=None if model.guessed else window - margin,
    )
    return capped(limits, cap, conversation)


def capped(limits: Limits, cap: int | None, conversation: Conversation) -> Limits:
    """These limits under a default cap, or the same ones if that does not lower them.

    A cap leaves three quarters of itself above the tools, the system prompt and pinned files,
    and a text that was just given comes on top.
    """
    if not cap or limits.has_budget or limits.fills:
        return limits
    standing = conversation.extra + conversation.offsets[conversation.head]
    if (pin := conversation.voices.rfind("p")) >= conversation.head:
        standing += conversation[pin].tokens
    given = sum(conversation[at].tokens for at in just_given(conversation) if at != pin)
    quarter = max(cap // 4, 1)
    raised = cap + max(math.ceil(standing / quarter) - 1, 0) * quarter + given
    if raised >= limits.target:
        return limits
    return replace(
        limits, target=raised, target_name="the mode's cap", assumed=False, for_given=given
    )
