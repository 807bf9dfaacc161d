"""Everything besides the conversation that a step may go by."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, Self

import msgspec
from pydantic import model_validator

from proxy.core.material import Material
from proxy.core.model import Caching, Model
from proxy.core.options import Options, Share
from proxy.core.plan import Need
from proxy.engine.limits import Limits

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


class Scene(msgspec.Struct, frozen=True):
    model: Model
    limits: Limits
    shares: Shares = Shares()
    turns: int | None = None
    """The caller's `X-Context-Turns`."""
    materials: Sequence[Material] = ()
    supplied: Mapping[str, object] = {}
    """What was fetched for earlier needs, by key. None marks one that could not be met."""
    suppliable: Collection[type[Need]] = ()
    """The kinds of need that something can meet. A step asks for an optional one only then."""
    caching: Caching = "automatic"

    @property
    def target(self) -> int:
        return self.limits.target

    def share(self, name: InputShare) -> int:
        """The input shares divide the target between them."""
        fraction: float = getattr(self.shares, name)
        return int((self.target - self.limits.for_given) * fraction / (1 - self.shares.output))
