"""Gather, plan and render: from a parsed request to the bytes to send."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from proxy.core.effort import SMALL
from proxy.core.errors import CannotFit
from proxy.core.plan import Need, Plan
from proxy.core.protocols import Source, Supplier
from proxy.core.threads import offload, offload_if_unseen
from proxy.engine.planner import leave_untouched, make_plan
from proxy.engine.scene import Scene, limits_for
from proxy.exchange.job import Job
from proxy.modes.suggestions import Suggestion, suggest

_MOST_ROUNDS = 4


@dataclass(slots=True)
class Planner:
    sources: Mapping[str, Source]
    suppliers: Mapping[type[Need], Supplier]
    suggestions: Sequence[Suggestion] = ()

    async def gather(self, job: Job) -> None:
        """Collect what the mode's sources hold, and sign them up to hear the answer."""
        if (better := suggest(self.suggestions, job.conversation)) not in (None, job.mode_id):
            job.headers["x-context-suggested-mode"] = str(better)
        sources = [self.sources[name] for name in job.selection.mode.sources]
        job.materials = list(chain(*[await source.gather(job) for source in sources]))
        if not job.offline:
            job.listeners += [partial(source.learn, job) for source in sources]

    async def plan(self, job: Job) -> None:
        """Decide, fetching whatever the steps say they lack, and render the result."""
        if job.plan:  # the upstream refused that one
            job.warnings = [each for each in job.warnings if each not in job.plan.warnings]
        try:
            job.plan = plan = await self._settled_plan(job)
        except CannotFit as error:
            if not job.selection.observe:
                raise
            job.warn(f"the observed mode would refuse this request: {error}")
            job.plan = plan = Plan.untouched(job.conversation, job.model.tokenizer)
        for warning in plan.warnings:
            job.warn(warning)
        if job.selection.observe:
            job.note("observed_tokens", plan.tokens)
        if job.selection.observe or not plan.changes_anything:
            job.sent = job.request.body
        else:
            render = partial(job.inbound.dialect.render, job.request, plan, job.model)
            # Rendering only copies bytes, which is far quicker than reading them.
            job.sent = await offload(len(job.inbound.data) // 100, render)

    async def _settled_plan(self, job: Job) -> Plan:
        mode, supplied = job.selection.mode, dict[str, object]()
        scene = scene_of(job, supplied, self.suppliers)
        if not mode.rewrites:
            return leave_untouched(job.conversation, scene, job.budget)
        decide = partial(make_plan, job.conversation, mode.steps, scene, mode.system)
        size = len(job.inbound.data) + sum(len(material.text) for material in job.materials)
        # Steps announce their work on a conversation, but not on what the sources gave.
        run, size = (offload, size + SMALL) if job.materials else (offload_if_unseen, size)
        plan = await run(size, decide)
        for _ in range(_MOST_ROUNDS):
            needs = {need.key: need for need in plan.needs if need.key not in supplied}
            if not needs:
                break
            fetches = [self.suppliers[type(need)].supply(need, job) for need in needs.values()]
            found = await asyncio.gather(*fetches) if fetches[1:] else [await fetches[0]]
            supplied.update(zip(needs, found, strict=True))
            plan = await run(size, decide)
        return plan


def scene_of(
    job: Job, supplied: Mapping[str, object], suppliable: Collection[type[Need]] = ()
) -> Scene:
    mode = job.selection.mode
    limits = limits_for(
        job.model, mode.shares, cap=mode.cap, budget=job.budget, max_output=job.request.max_output
    )
    return Scene(job.model, limits, mode.shares, job.turns, job.materials, supplied, suppliable)
