"""Running an archived request again."""

from dataclasses import dataclass

import msgspec

from proxy.archive.record import MEANINGFUL_HEADERS, Outcome, Prompt, Record
from proxy.core.errors import BadRequest
from proxy.dialects import wire
from proxy.dialects.registry import DIALECTS
from proxy.exchange.inbound import Inbound
from proxy.exchange.job import Job
from proxy.exchange.pipeline import Exchange
from proxy.modes.catalog import Selection
from proxy.modes.mode import Mode
from proxy.review.case import answer_text, recorded_model
from proxy.upstream.headers import with_credential
from proxy.upstream.routes import Route


@dataclass(frozen=True, slots=True)
class Changes:
    """How a replay differs from the original. With no mode or budget, it is not planned again."""

    upstream: str | None = None
    model: str | None = None
    mode: str | None = None
    budget: int | None = None


class Replayed(msgspec.Struct):
    id: str
    mode: str
    model: str
    tokens_sent: int
    state: str
    answer: str


class _Sources(msgspec.Struct):
    id: str = ""
    sources: tuple[str, ...] = ()


def adopt(record: Record, prompt: Prompt, tenant: str) -> tuple[Record, Prompt]:
    """Make a record from a file safe to replay.

    The file gives the prompt and nothing else: not the upstream, which gets our key, nor the
    tenant, whose stored state may be read, nor the definition of a mode.
    """
    if record.dialect not in DIALECTS:
        raise BadRequest(f"{record.id} is in an unknown dialect, {record.dialect[:40]!r}.")
    replace, inputs = msgspec.structs.replace, prompt.inputs
    named = wire.load(bytes(inputs.mode), msgspec.json.Decoder(_Sources).decode) or _Sources()
    headers = {name: inputs.headers[name] for name in MEANINGFUL_HEADERS if name in inputs.headers}
    budget, turns = (n if n and 0 < n < 2**31 else None for n in (inputs.budget, inputs.turns))
    inputs = replace(inputs, mode=wire.encode(named), headers=headers, budget=budget, turns=turns)
    return replace(record, tenant=tenant, upstream=""), replace(prompt, inputs=inputs)


async def replay_job(
    exchange: Exchange,
    record: Record,
    prompt: Prompt,
    changes: Changes,
    key: str = "",
    *,
    offline: bool = False,
) -> Job:
    """A job for `send`, or if it is `offline`, for `dry_run`."""
    replanned = changes.mode or changes.budget or prompt.sent is None
    data = prompt.sent.data if prompt.sent and not replanned else prompt.received.data
    if changes.model:
        data = wire.with_fields(data, model=changes.model)
    headers = {
        **prompt.inputs.headers,
        "x-context-user": record.user,
        "x-context-session": record.session,
        "x-context-task": record.task,
    }
    headers = with_credential(headers, key)
    archived = msgspec.json.decode(prompt.inputs.mode, type=_Sources)
    is_adopted = not record.upstream
    mode = changes.mode or (archived.id if replanned and is_adopted else "full")
    inbound = Inbound(DIALECTS[record.dialect], data, headers, record.tenant, url_mode=mode)
    job = await exchange.parse(inbound)
    job.origin, job.parent, job.dry_run = "replay", record.id, offline

    # A prompt goes back to where it went before, and never to the default by accident.
    routes = exchange.parser.routes
    if changes.upstream:
        job.route = Route(changes.upstream)
    elif not is_adopted and not (changes.model and job.route is not routes.default):
        job.route = routes.for_record(job.model.name, record.upstream)
    if replanned and not (is_adopted or changes.model or changes.upstream):
        model = recorded_model(exchange.parser.models, record, prompt)
        if model != job.model:
            await exchange.parser.windows.adopt(job, model)
    if replanned:
        chosen = job.selection.mode
        if not (changes.mode or is_adopted):
            chosen = Mode.model_validate(msgspec.json.decode(prompt.inputs.mode))
        job.selection, job.turns = Selection(chosen), prompt.inputs.turns
        # The old budget would only make a mode that never rewrites refuse.
        job.budget = changes.budget or (prompt.inputs.budget if chosen.rewrites else None)
        await _restore_materials(exchange, job, prompt, archived.sources)
    return job


async def _restore_materials(
    exchange: Exchange, job: Job, prompt: Prompt, asked: tuple[str, ...]
) -> None:
    """Sources give what they gave then. One that was not asked then gives what it has now."""
    materials = []
    for name in job.selection.mode.sources:
        if name in asked:
            materials += [material for material in prompt.materials if material.source == name]
        else:
            materials += await exchange.planner.sources[name].gather(job)
    job.materials = materials


async def dry_run(exchange: Exchange, job: Job) -> bytes:
    """What an offline job would send. No model is called, and nothing is stored."""
    await exchange.planner.plan(job)
    assert job.sent is not None
    return job.sent.data


async def send(exchange: Exchange, record: Record, job: Job) -> Replayed:
    """Run and archive a replay. A failure comes back in place of the answer."""
    answer = await exchange.complete(job)
    text = answer_text(record, Outcome(answer.text, answer.error, body=answer.body))
    if key := job.inbound.headers.get("authorization", "").removeprefix("Bearer "):
        text = text.replace(key, "[redacted]") if answer.error else text
    return Replayed(job.id, job.selection.label, job.model.name, job.tokens_sent, job.state, text)
