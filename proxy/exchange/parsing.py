"""Parse: from the bytes and headers of a request to a job."""

import time

from proxy.core.conversation import Conversation
from proxy.core.model import Model
from proxy.core.protocols import Request
from proxy.core.scope import Scope
from proxy.dialects.registry import RESPONSES
from proxy.dialects.responses.request import hidden_by
from proxy.exchange.inbound import Inbound
from proxy.exchange.job import Job, Services
from proxy.exchange.offload import offload
from proxy.modes.catalog import Catalog, Selection
from proxy.upstream.models import Models
from proxy.upstream.transport import Route


class Parser:
    def __init__(self, catalog: Catalog, default_mode: str, models: Models, route: Route) -> None:
        self.catalog = catalog
        self.models = models
        self.route = route
        self._default_mode = default_mode

    async def parse(self, inbound: Inbound, services: Services) -> Job:
        started = time.perf_counter()
        selection, budget, turns = self._select(inbound), inbound.budget, inbound.turns
        request, model, conversation = await offload(len(inbound.data), lambda: self._read(inbound))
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
            route=self.route,
            model=model,
        )
        if inbound.dialect is RESPONSES and (field := hidden_by(request)):
            job.selection = self.catalog.select("full")
            job.warn(f"`{field}` hides the history from the proxy, so no mode was applied")
        return job

    def _select(self, inbound: Inbound) -> Selection:
        default = self.catalog.select(self._default_mode)
        names = inbound.mode_names
        return self.catalog.select(names, default.mode) if names else default

    def _read(self, inbound: Inbound) -> tuple[Request, Model, Conversation]:
        request = inbound.dialect.parse(inbound.data)
        model = self.models.named(request.model)
        return request, model, inbound.dialect.read(request, model)
