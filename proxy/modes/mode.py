"""The schema of a mode. Built-in modes and users' own are written the same way."""

from functools import cached_property
from itertools import takewhile
from typing import Annotated, Any, Literal, Self

import msgspec
from pydantic import BeforeValidator, PlainSerializer, ValidationError, model_validator

from proxy.core.options import Options, Seconds, Tokens, describe
from proxy.engine.scene import Shares
from proxy.engine.step import Step, step_types


def canonical(name: str) -> str:
    """Case, and `_` against `-`, never matter in a mode's name."""
    return name.strip().lower().replace("_", "-")


def _read_step(entry: object) -> Step:
    """A step is written as its name, or as `name: {options}`."""
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, dict) or len(entry) != 1:
        raise ValueError("write a step as its name, or as `name: {option: value}`")
    [(name, options)] = entry.items()
    if name not in step_types():
        raise ValueError(f"unknown step {name!r}; the steps are {', '.join(sorted(step_types()))}")
    try:
        return step_types()[name].model_validate(options or {})
    except ValidationError as error:
        raise ValueError(f"{name}: {describe(error)}") from None


def _write_step(step: Step) -> dict[str, Any]:
    return {step.name: step.model_dump(mode="json")}


class Mode(Options):
    id: str
    name: str = ""
    description: str = ""
    aliases: tuple[str, ...] = ()
    system: str = ""
    """Added to the caller's system prompt."""
    sources: tuple[str, ...] = ()
    steps: tuple[
        Annotated[Step, BeforeValidator(_read_step), PlainSerializer(_write_step)], ...
    ] = ()
    shares: Shares = Shares()
    cap: Tokens | None = None
    """The input size to aim for when the caller gives no budget."""
    retention: Literal["request", "session", "persistent"] = "request"
    """How long the proxy keeps a session's history: not at all, for `lifetime`, or for ever."""
    lifetime: Seconds = 86_400.0
    """Counted from a session's last answer."""

    @model_validator(mode="after")
    def _steps_have_room(self) -> Self:
        for step in takewhile(lambda step: not step.leaves_reserve, self.steps):
            if step.needs_reserve:
                raise ValueError(
                    f"steps: `{step.name}` must follow `allocate`, or a `cut` with a `reserve`"
                )
        return self

    @property
    def rewrites(self) -> bool:
        return bool(self.steps or self.system or self.cap)

    @cached_property
    def as_json(self) -> msgspec.Raw:
        """Every option spelled out, as it is archived with each request."""
        return msgspec.Raw(self.model_dump_json().encode())
