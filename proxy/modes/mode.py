"""The schema of a mode. Built-in modes and users' own are written the same way."""

from functools import cached_property
from typing import Literal

import msgspec

from proxy.core.options import Options, Seconds, Tokens
from proxy.engine.scene import Shares
from proxy.engine.step import Steps


def canonical(name: str) -> str:
    """Case, and `_` against `-`, never matter in a mode's name."""
    return name.strip().lower().replace("_", "-")


class Mode(Options):
    id: str
    name: str = ""
    description: str = ""
    aliases: tuple[str, ...] = ()
    system: str = ""
    """Added to the caller's system prompt."""
    sources: tuple[str, ...] = ()
    steps: Steps = ()
    shares: Shares = Shares()
    cap: Tokens | None = None
    """The input size to aim for when the caller gives no budget."""
    retention: Literal["request", "session", "persistent"] = "request"
    """How long the proxy keeps a session's history: not at all, for `lifetime`, or for ever."""
    lifetime: Seconds = 86_400.0
    """Counted from a session's last answer."""

    @property
    def rewrites(self) -> bool:
        return bool(self.steps or self.system or self.cap)

    @cached_property
    def as_json(self) -> msgspec.Raw:
        """Every option spelled out, as it is archived with each request."""
        return msgspec.Raw(self.model_dump_json().encode())
