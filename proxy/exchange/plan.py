"""Plan and render: from a gathered request to the bytes to send."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from proxy.core.body import Body
from proxy.core.errors import CannotFit
from proxy.core.plan import Need, Plan
from proxy.core.protocols import Supplier
from proxy.core.threads import SMALL, offload
from proxy.engine.limits import limits_for
from proxy.engine.planner import leave_untouched, make_plan
from proxy.engine.scene import Scene
from proxy.exchange.context import Context, Services
from proxy.exchange.pace import Pace
from proxy.exchange.shared_work import SharedWork
from proxy.exchange.stages import Gathered, Parsed

_MOST_ROUNDS = 4


@dataclass(frozen=True, slots=True)
class Planner:
    """Runs a mode's steps, and fetches whatever they say they lack."""

    suppliers: Mapping[type[Need], Supplier]
    shared: SharedWork | None
    pace: Pace = field(default_factory=Pace)

    async def plan(self, gathered: Gathered, services: Services) -> Plan:
        parsed = gathered.parsed
        if self.shared:
            self.shared.share_counts(parsed)
        if not parsed.selection.observe:
            return await self._settled(gathered, services)
        try:
            plan = await self._settled(gathered, services)
        except CannotFit as error:
            plan = Plan.untouched(parsed.conversation, parsed.model.tokenizer)
            plan = plan.warn(f"the observed mode would refuse this request: {error}")
        parsed.trace.notes["observed_tokens"] = plan.tokens
        return plan

    async def _settled(self, gathered: Gathered, services: Services) -> Plan:
        parsed, supplied = gathered.parsed, dict[str, object]()
        mode, scene = parsed.selection.mode, self._scene(gathered, supplied)
        if not mode.rewrites:
            return leave_untouched(parsed.conversation, scene, parsed.budget)
        decide = partial(make_plan, parsed.conversation, mode.steps, scene, mode.system)
        size = _work_size(gathered, scene)
        if self.shared and size > SMALL and parsed.conversation.tokens > scene.target // 2:
            decide = partial(self.shared.with_index, parsed, decide)
        plan = await self.pace.run(decide, parsed, size)
        for _ in range(_MOST_ROUNDS):
            needs = {need.key: need for need in plan.needs if need.key not in supplied}
            if not needs:
                break
            context = Context(parsed, services)
            fetches = [self.suppliers[type(need)].supply(need, context) for need in needs.values()]
            supplied.update(zip(needs, await asyncio.gather(*fetches), strict=True))
            plan = await offload(size, decide)
        return plan

    def _scene(self, gathered: Gathered, supplied: Mapping[str, object]) -> Scene:
        parsed = gathered.parsed
        mode, model = parsed.selection.mode, parsed.model
        limits = limits_for(
            model,
            mode.shares.output,
            cap=mode.cap,
            budget=parsed.budget,
            max_output=parsed.request.max_output,
            conversation=parsed.conversation,
        )
        return Scene(
            model,
            limits,
            mode.shares,
            parsed.turns,
            gathered.materials,
            supplied,
            self.suppliers,
            parsed.dialect.caching(parsed.request, model),
        )


def _work_size(gathered: Gathered, scene: Scene) -> int:
    """How much text the steps may have to read. Only a small prompt that fits is surely quick."""
    parsed = gathered.parsed
    size = len(parsed.request.body.data) + sum(len(each.text) for each in gathered.materials)
    fits = not gathered.materials and parsed.conversation.tokens <= scene.target // 2
    return size if fits else size + SMALL


async def render(parsed: Parsed, plan: Plan) -> Body:
    """The bytes to send. With nothing to change they are the caller's own."""
    if parsed.selection.observe or not (parsed.has_stale_thinking or plan.changes_anything):
        return parsed.request.body
    write = partial(parsed.dialect.render, parsed.request, plan, parsed.model)
    # Rendering only copies bytes, which is far quicker than reading them.
    return await offload(len(parsed.request.body.data) // 100, write)
