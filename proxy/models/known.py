"""The best that is known of each model: the table, corrected by its server and earlier requests.

All of it is kept by tenant, as a caller can steer what an upstream says.
"""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from proxy.core.answer import Answer
from proxy.core.memo import Memo
from proxy.core.model import Model
from proxy.core.protocols import KeyValueStore
from proxy.core.scope import Scope
from proxy.models import learning
from proxy.models.corrections import Corrections
from proxy.models.discovery import Discovery, Listing
from proxy.models.learning import SentPrompt
from proxy.models.overflow import Overflow
from proxy.models.table import Models
from proxy.upstream.routes import Route
from proxy.upstream.transport import Transport

# In seconds.
_LIFETIME = 6 * 3600
_REREAD_AFTER = 30
_REDISCOVER_AFTER = 300
_ASKED_WITH = ("authorization", "x-api-key", "api-key", "anthropic-version", "via")


class Deployment(NamedTuple):
    """One model at one upstream, as one tenant meets it."""

    tenant: str
    route: Route
    name: str

    @property
    def key(self) -> str:
        return Scope(self.tenant).key("window", self.route.address, self.name)


class Learned(NamedTuple):
    """A model with the corrections that have just been made to it."""

    model: Model
    corrections: Corrections


@dataclass(slots=True)
class _Knowledge:
    """One worker's view of a deployment."""

    listed: Model
    """As the table and the config have it."""
    model: Model
    corrections: Corrections = field(default_factory=Corrections)
    listing: Listing | None = None
    reread_at: float = 0
    rediscover_at: float = 0
    updating: asyncio.Lock = field(default_factory=asyncio.Lock)


class KnownModels:
    """Keeps corrections in the disposable store, so that every worker goes by them."""

    def __init__(self, table: Models, store: KeyValueStore, transport: Transport) -> None:
        self._table, self._store, self._transport = table, store, transport
        self._known: Memo[tuple[str, str, str], _Knowledge] = Memo(
            40_000, lambda known: 1 + len(known.model.name) // 100
        )

    async def current(self, deployment: Deployment) -> Model:
        """The model as this worker last knew it. No store is read, and no server asked."""
        tenant, route, name = deployment
        known = self._known.get((tenant, route.address, name))
        return known.model if known else await self._table.load(name)

    async def refreshed(self, deployment: Deployment, headers: Mapping[str, str]) -> Model:
        """The model to plan for. Now and then, this asks the store and the server."""
        known = self._knowledge(deployment)
        if known.reread_at <= time.monotonic():
            async with known.updating:
                if known.reread_at <= time.monotonic():
                    await self._discover(deployment, known, headers)
                    await self._reread(deployment, known)
        return known.model

    async def learn_overflow(
        self, deployment: Deployment, sent: SentPrompt, overflow: Overflow, attempt: int
    ) -> Learned:
        """A model by which the refused prompt no longer fits."""
        known = self._knowledge(deployment)
        corrections = learning.from_overflow(known.corrections, sent, overflow, attempt)
        if learning.is_lasting(sent, overflow, known.listed):
            await self._keep(deployment, known, corrections)
        return Learned(corrections.applied_to(known.listed), corrections)

    async def learn_answer(
        self, deployment: Deployment, sent: SentPrompt, answer: Answer
    ) -> Corrections | None:
        """Go by an answer's usage, or an overflow inside its stream. Gives what has changed."""
        if answer.error and (overflow := await learning.overflow_in(answer.error.encode(), sent)):
            return (await self.learn_overflow(deployment, sent, overflow, 0)).corrections
        known = self._knowledge(deployment)
        corrections = learning.from_usage(known.corrections, sent, answer)
        if corrections == known.corrections:
            return None
        await self._keep(deployment, known, corrections)
        return corrections

    def _knowledge(self, deployment: Deployment) -> _Knowledge:
        tenant, route, name = deployment
        key = (tenant, route.address, name)
        if known := self._known.get(key):
            return known
        listed = self._table.named(name)
        return self._known.put(key, _Knowledge(listed, listed))

    async def _keep(self, deployment: Deployment, known: _Knowledge, new: Corrections) -> None:
        if new != known.corrections:
            known.corrections, known.model = new, new.applied_to(known.listed)
            value = msgspec.json.encode(new)
            await asyncio.to_thread(self._store.put, deployment.key, value, _LIFETIME)

    async def _discover(
        self, deployment: Deployment, known: _Knowledge, headers: Mapping[str, str]
    ) -> None:
        route = deployment.route
        # A hosted model that the table knows has nothing more to tell.
        worth_asking = known.listed.guessed or route.address.startswith("http:")
        if worth_asking and known.rediscover_at <= time.monotonic():
            sent = {name: headers[name] for name in _ASKED_WITH if name in headers}
            discovery = Discovery(self._transport, route, sent, deployment.name)
            known.listing = await discovery.listing() or known.listing
            known.rediscover_at = time.monotonic() + _REDISCOVER_AFTER

    async def _reread(self, deployment: Deployment, known: _Knowledge) -> None:
        before = known.corrections
        stored = await asyncio.to_thread(self._store.get, deployment.key)
        # Another request may have learned something newer meanwhile.
        if known.corrections is before:
            known.corrections = Corrections.read(stored)
        known.corrections = known.corrections.under(known.listing)
        known.model = known.corrections.applied_to(known.listed)
        known.reread_at = time.monotonic() + _REREAD_AFTER
