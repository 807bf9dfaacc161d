"""Running an archived request again."""

import re
from dataclasses import dataclass
from functools import partial

import msgspec
from msgspec.structs import replace

from proxy.archive.record import MEANINGFUL_HEADERS, Outcome, Prompt, Record
from proxy.core.errors import BadRequest
from proxy.core.material import Material
from proxy.core.redaction import MASK, redact
from proxy.dialects import wire
from proxy.dialects.registry import DIALECTS
from proxy.exchange.parse import PATH_PREFIX, with_deployment, with_model
from proxy.exchange.pipeline import Exchange
from proxy.exchange.record import secrets_of
from proxy.exchange.stages import Attempt, Gathered, Inbound, Parsed, Served
from proxy.models.table import Models
from proxy.modes.catalog import Selection
from proxy.modes.mode import Mode
from proxy.review.case import answer_text, recorded_model, said_in
from proxy.review.ending import Ending
from proxy.upstream.headers import with_key_at
from proxy.upstream.routes import Route, Routes

_QUERY = re.compile(r"[!\"$-~]*")


@dataclass(frozen=True, slots=True)
class Changes:
    """How a replay differs from the original. With no mode or budget, it is not planned again."""

    upstream: str | None = None
    model: str | None = None
    mode: str | None = None
    budget: int | None = None
    """None keeps the request's own, and 0 takes it away."""


class Replayed(msgspec.Struct):
    """How a replay went."""

    id: str
    mode: str
    model: str
    tokens_sent: int
    state: str
    answer: str
    """With any error."""
    said: str
    ending: Ending

    @classmethod
    def of(cls, record: Record, served: Served) -> Replayed:
        answer, parsed = served.answer, served.parsed
        hidden = partial(redact, secrets=secrets_of(parsed))
        masked = replace(answer, error=hidden(answer.error))
        outcome = Outcome(answer.text, answer.error, body=answer.body)
        return cls(
            served.id,
            parsed.selection.label,
            parsed.model.name,
            served.tokens_sent,
            served.state,
            answer=hidden(answer_text(replace(record, state=served.state), outcome)),
            said=hidden(said_in(record, outcome)),
            ending=Ending.at(served.state, served.status, masked),
        )


class _Sources(msgspec.Struct):
    id: str = ""
    sources: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.id}, remember" if "remember" in self.sources else self.id


def adopt(record: Record, prompt: Prompt, tenant: str) -> tuple[Record, Prompt]:
    """Make a record from a file safe to replay.

    The file gives the prompt and nothing else: not the upstream, which gets our key, nor the
    tenant, whose stored state may be read, nor the definition of a mode.
    """
    if record.dialect not in DIALECTS:
        raise BadRequest(f"{record.id} is in an unknown dialect, {record.dialect[:40]!r}.")
    inputs = prompt.inputs
    if not PATH_PREFIX.fullmatch(inputs.path_prefix) or not _QUERY.fullmatch(inputs.query):
        raise BadRequest(f"{record.id} has a path or a query that no request could have.")
    named = wire.load(bytes(inputs.mode), msgspec.json.Decoder(_Sources).decode) or _Sources()
    headers = {name: inputs.headers[name] for name in MEANINGFUL_HEADERS if name in inputs.headers}
    budget, turns = (n if n and 0 < n < 2**31 else None for n in (inputs.budget, inputs.turns))
    inputs = replace(inputs, mode=wire.encode(named), headers=headers, budget=budget, turns=turns)
    return replace(record, tenant=tenant, upstream=""), replace(prompt, inputs=inputs)


@dataclass(frozen=True, slots=True)
class Replayer:
    """Makes requests of archived ones, and previews or sends them."""

    exchange: Exchange
    routes: Routes
    models: Models

    async def request(
        self,
        record: Record,
        prompt: Prompt,
        changes: Changes,
        key: str = "",
        *,
        offline: bool = False,
    ) -> Gathered:
        """The request to `send`, or if it is `offline`, to `preview`."""
        is_replanned = bool(changes.mode or changes.budget is not None or prompt.sent is None)
        is_adopted = not record.upstream
        archived = msgspec.json.decode(prompt.inputs.mode, type=_Sources)
        mode = changes.mode or (archived.label if is_replanned and is_adopted else "full")
        body = prompt.sent if prompt.sent and not is_replanned else prompt.received
        parsed = await self.exchange.parse(_inbound(record, prompt, body.data, changes, mode, key))
        route = self._route(parsed, record, changes)
        parsed = replace(
            parsed,
            origin="replay",
            parent=record.id,
            dry_run=offline,
            route=route,
            scope=record.scope,
        )
        if prompt.inputs.masked:
            lacking = ", ".join(prompt.inputs.masked)
            parsed.trace.warn(f"this replay lacks credentials that were not archived: {lacking}")
        if not is_replanned:
            return Gathered(parsed)

        if not (is_adopted or changes.model or changes.upstream):
            parsed = await with_model(parsed, recorded_model(self.models, record, prompt))
        chosen = parsed.selection.mode
        if not (changes.mode or is_adopted):
            chosen = Mode.model_validate(msgspec.json.decode(prompt.inputs.mode))
        # The old budget would only make a mode that never rewrites refuse.
        budget = prompt.inputs.budget if chosen.rewrites else None
        if changes.budget is not None:
            budget = changes.budget or None
        parsed = replace(
            parsed, selection=Selection(chosen), turns=prompt.inputs.turns, budget=budget
        )
        return Gathered(parsed, await self._materials(parsed, prompt, archived.sources))

    async def preview(self, record: Record, prompt: Prompt, changes: Changes) -> Attempt:
        """What a replay would send. No model is called, and nothing is stored."""
        return await self.exchange.preview(
            await self.request(record, prompt, changes, offline=True)
        )

    async def send(self, record: Record, request: Gathered) -> Replayed:
        """Run and archive a replay. A failure comes back in place of the answer."""
        return Replayed.of(record, await self.exchange.complete(request))

    def _route(self, parsed: Parsed, record: Record, changes: Changes) -> Route:
        """A prompt goes back to where it went before, and never to the default by accident."""
        if parsed.route.kind == "echo":
            return parsed.route
        if changes.upstream:
            return Route(changes.upstream)
        has_own_route = changes.model and parsed.route is not self.routes.default
        if has_own_route or not record.upstream:
            return parsed.route
        return self.routes.for_record(parsed.model.name, record.upstream)

    async def _materials(
        self, parsed: Parsed, prompt: Prompt, asked: tuple[str, ...]
    ) -> list[Material]:
        """What sources gave then. One that was not asked then gives what it has now."""
        materials = []
        for name in parsed.selection.mode.sources:
            if name in asked:
                materials += [material for material in prompt.materials if material.source == name]
            else:
                materials += await self.exchange.offered(parsed, name)
        return materials


def _inbound(
    record: Record, prompt: Prompt, data: bytes, changes: Changes, mode: str, key: str
) -> Inbound:
    """The request as it came, with its path and query, and the operator's key in its place."""
    inputs, path_prefix = prompt.inputs, prompt.inputs.path_prefix
    if changes.model:
        data = wire.with_fields(data, model=changes.model)
        path_prefix = with_deployment(path_prefix, changes.model)
    query = "&".join(pair for pair in inputs.query.split("&") if not pair.endswith(MASK))
    headers, query = with_key_at(inputs.key_place, key, inputs.headers, query)
    dialect = DIALECTS[record.dialect]
    return Inbound(dialect, data, headers, record.tenant, query, mode, path_prefix=path_prefix)
