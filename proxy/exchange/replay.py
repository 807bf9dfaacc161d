"""Running an archived request again."""

from dataclasses import dataclass

import msgspec

from proxy.archive.record import Prompt, Record
from proxy.dialects import wire
from proxy.dialects.registry import DIALECTS
from proxy.exchange.inbound import Inbound
from proxy.exchange.job import Job
from proxy.exchange.pipeline import Exchange
from proxy.modes.catalog import Selection
from proxy.modes.mode import Mode
from proxy.upstream.transport import Route


@dataclass(frozen=True, slots=True)
class Changes:
    """How a replay differs from the original. With no mode or budget, it is not planned again."""

    upstream: str | None = None
    model: str | None = None
    mode: str | None = None
    budget: int | None = None


async def replay_job(
    exchange: Exchange, record: Record, prompt: Prompt, changes: Changes, key: str = ""
) -> Job:
    """A job for `Exchange.complete`, or for `dry_run`."""
    replanned = changes.mode or changes.budget or prompt.sent is None
    data = prompt.sent.data if prompt.sent and not replanned else prompt.received.data
    if changes.model:
        data = wire.with_fields(data, model=changes.model)
    headers = dict(prompt.inputs.headers)
    if key:
        headers["authorization"] = f"Bearer {key}"
    inbound = Inbound(
        DIALECTS[record.dialect], data, headers, record.tenant, url_mode=changes.mode or "full"
    )
    job = await exchange.parse(inbound)
    job.origin, job.parent, job.scope = "replay", record.id, record.scope

    # A prompt goes back to where it went before, and never to the default by accident.
    if changes.upstream or job.route.address != record.upstream:
        job.route = Route(changes.upstream or record.upstream)
    if replanned:
        archived = Mode.model_validate(msgspec.json.decode(prompt.inputs.mode))
        job.selection = Selection(job.selection.mode if changes.mode else archived)
        job.budget, job.turns = changes.budget or prompt.inputs.budget, prompt.inputs.turns
        await _restore_materials(exchange, job, prompt, archived)
    return job


async def _restore_materials(exchange: Exchange, job: Job, prompt: Prompt, archived: Mode) -> None:
    """Sources give what they gave then. One that was not asked then gives what it has now."""
    materials = []
    for name in job.selection.mode.sources:
        if name in archived.sources:
            materials += [material for material in prompt.materials if material.source == name]
        else:
            materials += await exchange.planner.sources[name].gather(job)
    job.materials = materials


async def dry_run(exchange: Exchange, job: Job) -> bytes:
    """What the job would send. No model is called, and nothing is stored."""
    job.dry_run = True
    await exchange.planner.plan(job)
    assert job.sent is not None
    return job.sent.data
