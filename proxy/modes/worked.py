"""A mode's budget, worked out for one model."""

from collections.abc import Mapping
from typing import get_args

import msgspec

from proxy.core.model import Model
from proxy.engine.limits import limits_for
from proxy.engine.scene import InputShare, Scene
from proxy.modes.mode import Mode

_CROWDED = 0.25


class WorkedBudget(msgspec.Struct, frozen=True):
    model: str
    window: int
    output_and_margin: int
    limit: int
    """The most input that the mode aims to send: what the window leaves, or its cap."""
    system: int
    core: int
    available: int
    """What that leaves for the request itself."""
    shares: dict[str, int]
    warning: str


def work_out(mode: Mode, model: Model, core: Mapping[str, str]) -> WorkedBudget:
    room, limits = (limits_for(model, mode.shares.output, cap=cap) for cap in (None, mode.cap))
    count, limit = model.tokenizer.count, limits.target
    system = count(mode.system)
    core_size = sum(map(count, core.values())) if "core" in mode.sources else 0
    warning = ""
    if system + core_size > limit * _CROWDED:
        warning = (
            f"the system prompt and core items take {system + core_size:,} of {limit:,} tokens, "
            "which crowds out the conversation"
        )
    scene = Scene(model, limits, mode.shares)
    return WorkedBudget(
        model=model.name,
        window=model.window,
        output_and_margin=model.window - room.target,
        limit=limit,
        system=system,
        core=core_size,
        available=max(limit - system - core_size, 0),
        shares={name: scene.share(name) for name in get_args(InputShare)},
        warning=warning,
    )
