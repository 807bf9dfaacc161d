"""What a step is, and how a mode's YAML finds one by name."""

import functools
import importlib
import pkgutil
from abc import abstractmethod
from importlib.metadata import entry_points
from typing import ClassVar

from proxy.core.options import Options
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
