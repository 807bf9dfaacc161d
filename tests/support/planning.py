"""Planning in this process, for tests that try more cases than a socket has time for."""

import functools
import json
from dataclasses import dataclass

from proxy.core.plan import Plan
from proxy.dialects.registry import CHAT
from proxy.engine.limits import limits_for
from proxy.engine.planner import make_plan
from proxy.engine.scene import Scene
from proxy.models.table import Models
from proxy.modes.catalog import Catalog
from tests.support.messages import MODEL

MODELS = Models({})
builtin_modes = functools.cache(lambda: Catalog().modes)


@dataclass
class Planned:
    plan: Plan
    body: dict

    @property
    def sent(self):
        return self.body["messages"]


def planned(messages, mode, budget=None, *, fields=None, model=None, **scene):
    """`mode` is a built-in's name or a `Mode`. Other keywords go to the `Scene`."""
    mode = builtin_modes()[mode] if isinstance(mode, str) else mode
    request = CHAT.parse(
        json.dumps({"model": MODEL, "messages": messages, **(fields or {})}).encode()
    )
    model = model or MODELS.named(request.model)
    conversation = CHAT.read(request, model)
    limits = limits_for(
        model,
        mode.shares.output,
        cap=mode.cap,
        budget=budget,
        max_output=request.max_output,
        conversation=conversation,
    )
    scene = Scene(model, limits, mode.shares, **scene)
    plan = make_plan(conversation, mode.steps, scene, mode.system)
    body = CHAT.render(request, plan, model) if plan.changes_anything else request.body
    return Planned(plan, json.loads(body.data))
