"""Parse: from the bytes and headers of a request to what it says and where it is going."""

import re
import secrets
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from msgspec.structs import replace

from proxy.core.errors import BadRequest
from proxy.core.model import Model
from proxy.core.protocols import Counts, Dialect, Reading, Request
from proxy.core.scope import Scope
from proxy.core.threads import offload
from proxy.exchange import limits
from proxy.exchange.active_modes import ActiveModes
from proxy.exchange.headers import budget_in, check_opt_out, turns_in
from proxy.exchange.identity import IdentityOptions, scope_of
from proxy.exchange.shared_work import SharedWork
from proxy.exchange.stages import Inbound, Parsed, StoredCounts
from proxy.exchange.trace import Trace
from proxy.models.known import Deployment, KnownModels
from proxy.modes.catalog import Selection
from proxy.upstream.routes import Route, Routes

PATH_PREFIX = re.compile(r"(?:openai/)?(?:v1/|deployments/(?P<deployment>\w[\w.-]*)/)?", re.ASCII)
"""What Azure's clients put before a dialect's path."""


def new_id() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True, slots=True)
class Parser:
    """Reads requests. A request that it refuses has no record."""

    modes: ActiveModes
    routes: Routes
    known_models: KnownModels
    identity: IdentityOptions
    allow_opt_out: bool
    shared: SharedWork | None

    async def parse(self, inbound: Inbound) -> Parsed:
        trace, headers, dialect = Trace(), inbound.headers, inbound.dialect
        check_opt_out(headers, self.allow_opt_out)
        budget, turns = budget_in(headers), turns_in(headers)
        request = await split(dialect, inbound.data)
        name = request.model or _deployment_in(inbound.path_prefix)
        route = self.routes.for_model(name)
        route.check_caller(inbound.caller)
        selection = self._select(inbound, route)
        if field := dialect.hidden_by(request):
            selection = self.modes.catalog.select("full")
            trace.warn(f"`{field}` hides the history from the proxy, so no mode was applied")
        model = await self.known_models.current(Deployment(inbound.tenant, route, name))
        scope = scope_of(inbound.tenant, headers, request.user, self.identity)
        stored_counts = partial(self._stored_counts, scope, dialect)
        reading = await _read(dialect, request, model, stored_counts)
        if reading.fault and selection.mode.rewrites and not selection.observe:
            raise reading.fault
        return Parsed(
            id=new_id(),
            inbound=inbound,
            request=request,
            conversation=reading.conversation,
            credentials=reading.credentials,
            selection=selection,
            budget=budget,
            turns=turns,
            scope=scope,
            route=route,
            model=model,
            trace=trace,
            stored_counts=stored_counts,
        )

    def _stored_counts(
        self, scope: Scope, dialect: Dialect, request: Request, model: Model
    ) -> Counts:
        return self.shared.counts(scope, dialect, request, model) if self.shared else {}

    def _select(self, inbound: Inbound, route: Route) -> Selection:
        """The request's own mode wins over its route's, which wins over the server's."""
        catalog = self.modes.catalog
        asked = inbound.headers.get("x-context-mode", "").strip() or inbound.url_mode
        selection = catalog.select(self.modes.default)
        for names in filter(None, (route.options.mode, asked)):
            selection = catalog.select(names, selection.mode)
        return selection


async def split(dialect: Dialect, data: bytes) -> Request:
    """A body's fields and items, if it is within the limits."""
    if len(data) > limits.SURELY_WITHIN:
        await offload(len(data) // 20, partial(limits.check_values, data))
    request = await offload(*dialect.parsing(data))
    limits.check_messages(request.items)
    return request


async def with_request(parsed: Parsed, request: Request) -> Parsed:
    """The same request with another body."""
    reading = await _read(parsed.dialect, request, parsed.model, parsed.stored_counts)
    return replace(
        parsed, request=request, conversation=reading.conversation, credentials=reading.credentials
    )


async def with_model(parsed: Parsed, model: Model) -> Parsed:
    """The same request for a model of which more is known. It is counted again if need be."""
    if model is parsed.model:
        return parsed
    corrected = replace(parsed, model=model)
    if model.tokenizer.name == parsed.model.tokenizer.name:
        return corrected
    return await with_request(corrected, parsed.request)


async def _read(
    dialect: Dialect, request: Request, model: Model, stored_counts: StoredCounts
) -> Reading:
    try:
        return await offload(
            *dialect.reading(request, model, partial(stored_counts, request, model))
        )
    except RecursionError:
        raise BadRequest("The request body's JSON is nested too deeply.") from None


def _deployment_in(path_prefix: str) -> str:
    found = PATH_PREFIX.fullmatch(path_prefix)
    return (found and found["deployment"]) or ""


def with_deployment(path_prefix: str, model: str) -> str:
    """The prefix for another model, where it names one."""
    named = _deployment_in(path_prefix)
    return (
        path_prefix.removesuffix(f"{named}/") + f"{quote(model, safe='')}/"
        if named
        else path_prefix
    )
