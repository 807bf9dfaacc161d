"""What a step is, and how a mode's YAML finds one by name."""

import functools
import importlib
import pkgutil
from abc import abstractmethod
from importlib.metadata import entry_points
from itertools import takewhile
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, ValidationError

from proxy.core.options import Options, describe
from proxy.core.plan import Plan
from proxy.engine import steps
from proxy.engine.scene import Scene


class Step(Options):
    """Validated options, and a pure function from one plan to the next."""

    name: ClassVar[str]
    needs_reserve: ClassVar[bool] = False
    """It writes into the room that an earlier step leaves for what was cut."""

    @property
    def leaves_reserve(self) -> bool:
        return False

    @property
    def names(self) -> list[str]:
        """Its own name, and those of any steps that it runs."""
        return [self.name]

    @abstractmethod
    def apply(self, plan: Plan, scene: Scene) -> Plan: ...


@functools.cache
def step_types() -> dict[str, type[Step]]:
    """The steps in `engine/steps`, and those installed under the `ctxmode.steps` entry point."""
    found = [plugin.load() for plugin in entry_points(group="ctxmode.steps")]
    for module in pkgutil.iter_modules(steps.__path__, f"{steps.__name__}."):
        found += vars(importlib.import_module(module.name)).values()
    return {
        kind.name: kind
        for kind in found
        if isinstance(kind, type) and issubclass(kind, Step) and hasattr(kind, "name")
    }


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


def _with_room(listed: tuple[Step, ...]) -> tuple[Step, ...]:
    for step in takewhile(lambda step: not step.leaves_reserve, listed):
        if step.needs_reserve:
            raise ValueError(f"`{step.name}` must follow `allocate`, or a step with a `reserve`")
    return listed


Steps = Annotated[
    tuple[Annotated[Step, BeforeValidator(_read_step), PlainSerializer(_write_step)], ...],
    AfterValidator(_with_room),
]
"""A list of steps, as it is written in YAML."""


class OuterStep(Step):
    """A step that runs others, on terms of its own."""

    steps: Steps
    """Written as a mode's own steps are."""

    @property
    def names(self) -> list[str]:
        return [self.name, *(name for step in self.steps for name in step.names)]

    def run_steps(self, plan: Plan, scene: Scene) -> Plan:
        for step in self.steps:
            plan = step.apply(plan, scene)
        return plan
