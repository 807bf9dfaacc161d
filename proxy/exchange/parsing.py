"""Parse: from the bytes and headers of a request to a job."""

import dataclasses
import time

from proxy.core.conversation import Conversation
from proxy.core.errors import BadRequest
from proxy.core.model import Model
from proxy.core.protocols import Request
from proxy.core.scope import Scope
from proxy.core.threads import offload_if_unseen
from proxy.dialects.registry import CHAT, RESPONSES
from proxy.dialects.responses.request import hidden_by
from proxy.exchange import limits
from proxy.exchange.inbound import Inbound
from proxy.exchange.job import Job, Services
from proxy.exchange.sending.windows import Windows
from proxy.models.table import ECHO, Models
from proxy.modes.catalog import Catalog, Selection
from proxy.upstream.headers import credential_of, with_credential
from proxy.upstream.routes import Route, Routes


@dataclasses.dataclass(slots=True)
class Parser:
    catalog: Catalog
    default_mode: str
    models: Models
    routes: Routes
    windows: Windows

    async def parse(self, inbound: Inbound, services: Services) -> Job:
        started = time.perf_counter()
        budget, turns = inbound.budget, inbound.turns
        read = await offload_if_unseen(len(inbound.data), lambda: self._read(inbound))
        request, route, selection, model, conversation = read
        scope = Scope(
            inbound.tenant,
            inbound.scope_name("user", request.user),
            inbound.scope_name("session"),
            inbound.scope_name("task"),
        )
        job = Job(
            services=services,
            started=started,
            inbound=inbound,
            request=request,
            conversation=conversation,
            selection=selection,
            budget=budget,
            turns=turns,
            scope=scope,
            route=route,
            model=model,
        )
        if inbound.dialect is RESPONSES and (field := hidden_by(request)):
            job.selection = self.catalog.select("full")
            job.warn(f"`{field}` hides the history from the proxy, so no mode was applied")
        return job

    def side_call(
        self, cause: Job, model: Model, instructions: str, text: str, max_output: int
    ) -> Inbound:
        """A request of the proxy's own. It has the caller's key only if it goes the same way."""
        inbound, route = cause.inbound, self.side_route(cause, model)
        headers = {
            name: value
            for name, value in inbound.headers.items()
            # With the caller's idempotency key, an upstream could take this call for theirs.
            if not name.startswith("x-context-") and "idempotency" not in name
        }
        if route.address != cause.route.address or route.options.provider:
            # The operator's key is for the default upstream, whichever way the request goes.
            shared = inbound.caller == "operator" or route.address == cause.route.address
            headers = with_credential({}, credential_of(headers) if shared else "")
            # Chat completions is the one dialect that every upstream speaks.
            inbound = dataclasses.replace(inbound, dialect=CHAT, query="")
        if archive := cause.header("x-context-archive"):
            headers["x-context-archive"] = archive
        data = inbound.dialect.write_request(model, instructions, text, max_output)
        return dataclasses.replace(inbound, data=data, headers=headers, url_mode="full")

    def side_route(self, cause: Job, model: Model) -> Route:
        """A replay that was given an upstream takes it for the default, side calls included."""
        route = self._route(model.name)
        stays = route is self.routes.default and cause.route.is_home
        return cause.route if stays or model.name == cause.model.name else route

    def _route(self, model: str) -> Route:
        return self.routes.default if model == ECHO else self.routes.for_model(model)

    def _select(self, inbound: Inbound, route: Route) -> Selection:
        default = self.catalog.select(self.default_mode)
        for names in filter(None, (route.options.mode, inbound.mode_names)):
            default = self.catalog.select(names, default.mode)
        return default

    def _read(self, inbound: Inbound) -> tuple[Request, Route, Selection, Model, Conversation]:
        limits.check_values(inbound.data)
        request = inbound.dialect.parse(inbound.data)
        limits.check_messages(request.items)
        route = self._route(request.model)
        route.check_caller(inbound.caller)
        selection = self._select(inbound, route)
        model = self.windows.current(inbound.tenant, route, self.models.named(request.model))
        try:
            return request, route, selection, model, inbound.dialect.read(request, model)
        except RecursionError:
            raise BadRequest("The request body's JSON is nested too deeply.") from None
