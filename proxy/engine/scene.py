"""Everything besides the conversation that a step may go by."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from pydantic import model_validator

from proxy.core.material import Material
from proxy.core.model import Model
from proxy.core.options import Options, Share
from proxy.core.plan import Need

InputShare = Literal["system", "memory", "history", "content"]


class Shares(Options):
    """How a mode divides the window."""

    system: Share = 0.05
    memory: Share = 0.15
    history: Share = 0.30
    content: Share = 0.40
    output: Share = 0.10

    @model_validator(mode="after")
    def _add_up(self) -> Self:
        total = self.system + self.memory + self.history + self.content + self.output
        if abs(total - 1) > 0.005 or self.output == 1:
            raise ValueError(f"the shares must add up to 1 and leave room for input, not {total:g}")
        return self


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


def limits_for(
    model: Model, shares: Shares, *, cap: int | None, budget: int | None, max_output: int | None
) -> Limits:
    """Combine the model's window, the caller's budget and the mode's default cap."""
    window = model.window
    # Agents ask for more output than a local server's whole window, and it gives what room is left.
    if model.discovered and (max_output or 0) >= window:
        max_output = None
    output = max_output or min(int(window * shares.output), model.max_output or window)
    # Chat templates and framing vary by a few tokens that cannot be counted from here.
    margin = max(32, window // 50)
    room = max(min(window - output, model.max_input or window) - margin, 0)
    kind = "assumed window" if model.guessed else "window"
    name = f"the {kind} of {window} less {output} for output"

    hard = [] if model.guessed else [(room, f"{name} and {margin} as margin")]
    if budget is not None:
        hard.append((budget, "X-Context-Budget"))
        soft = []
    else:
        # A guess must not starve a caller who asks for a long answer: the model may well be larger.
        soft = [(max(room, window // 2), name)] if model.guessed else []
        soft += [(cap, "the mode's cap")] if cap else []
    target, target_name = min(hard + soft)
    limit, limit_name = min(hard) if hard else (None, "")
    return Limits(target, limit, target_name, limit_name, assumed=target_name == name)


@dataclass(frozen=True, slots=True)
class Scene:
    model: Model
    limits: Limits
    shares: Shares = field(default_factory=Shares)
    turns: int | None = None
    """The caller's `X-Context-Turns`."""
    materials: Sequence[Material] = ()
    supplied: Mapping[str, object] = field(default_factory=dict)
    """What was fetched for earlier needs, by key. None marks one that could not be met."""
    suppliable: Collection[type[Need]] = ()
    """The kinds of need that something can meet. A step asks for an optional one only then."""

    @property
    def target(self) -> int:
        return self.limits.target

    def share(self, name: InputShare) -> int:
        """The input shares divide the target between them."""
        fraction: float = getattr(self.shares, name)
        return int(self.target * fraction / (1 - self.shares.output))
