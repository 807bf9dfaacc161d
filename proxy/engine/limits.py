"""How large a prompt may be: by the model's window, the caller's budget and the mode's cap."""

import math
from dataclasses import dataclass

from proxy.core.conversation import Conversation
from proxy.core.model import Model
from proxy.engine.compaction import is_compaction
from proxy.engine.pictures import BYTES_PER_TOKEN

_USEFUL_OUTPUT = 4096


@dataclass(frozen=True, slots=True)
class Limits:
    """How many input tokens a prompt may have."""

    target: int
    """What steps aim to stay within."""
    hard: int | None
    """Past this the request is refused. None when nothing certain is known."""
    target_name: str
    hard_name: str = ""
    assumed: bool = False
    """The target comes from a guess at the model's window."""
    is_capped: bool = False
    """The target is only the mode's default cap."""
    fills: bool = False
    """The answer will replace the client's history, so it gets all of that which fits."""
    asked_output: int | None = None
    """The request's own output limit."""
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
    fills = is_compaction(conversation)
    window = model.window
    # Chat templates and framing vary by a few tokens that cannot be counted from here.
    margin = max(32, window // 50)

    def room_beside(output: int) -> tuple[int, str]:
        room = max(min(window - output, model.max_input or window) - margin, 0)
        kind = "assumed window" if model.guessed else "window"
        return room, f"the {kind} of {window} less {output} for output and {margin} as margin"

    output = max_output or min(int(window * output_share), model.max_output or window)
    # The request's limit gives way, rather than leave the conversation less room than the answer.
    least = (
        min(output, max(window // 8, min(_USEFUL_OUTPUT, window // 4))) if max_output else output
    )
    by_window = room_beside(output if 2 * output <= window - fixed else least)

    hard = [] if model.guessed else [room_beside(least)]
    soft = [] if model.guessed and budget is not None else [by_window]
    by_cap = None
    if budget is not None:
        hard.append((budget, "X-Context-Budget"))
    elif cap and not fills:
        soft.append(by_cap := (_raised(cap, conversation, fixed), "the mode's cap"))
    if model.max_bytes:
        soft.append((model.max_bytes // BYTES_PER_TOKEN, "the upstream's limit in bytes"))
    target = min(hard + soft)
    limit, limit_name = min(hard) if hard else (None, "")
    return Limits(
        target=target[0],
        hard=limit,
        target_name=target[1],
        hard_name=limit_name,
        assumed=model.guessed and target == by_window,
        is_capped=target == by_cap,
        fills=fills,
        asked_output=max_output,
        shared=None if model.guessed else window - margin,
    )


def _raised(cap: int, conversation: Conversation, fixed: int) -> int:
    """A default cap leaves three quarters of itself above what comes with every request."""
    if (pin := conversation.voices.rfind("p")) >= 0:
        fixed += conversation[pin].tokens
    fixed += conversation.size(conversation.lead, conversation.head)
    quarter = max(cap // 4, 1)
    return cap + max(math.ceil(fixed / quarter) - 1, 0) * quarter
