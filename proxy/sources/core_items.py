"""Core items: standing text that joins the system prompt, and is never evicted or expired."""

import asyncio
from collections.abc import Mapping, Sequence

import msgspec

from proxy.core.answer import Answer
from proxy.core.body import digest
from proxy.core.errors import BadRequest, NotFound
from proxy.core.material import Material
from proxy.core.model import Tokenizer
from proxy.core.protocols import RequestContext
from proxy.core.scope import Scope
from proxy.sources.sizes import size_of
from proxy.stores.database import Database

_LONGEST_NAME, _LONGEST_TEXT, _MOST_ITEMS = 100, 200_000, 200


class CoreItem(msgspec.Struct, frozen=True):
    name: str
    text: str
    origin: str
    """`config`, `tenant` or `session`."""


class CoreItems:
    """Those in the config are for everyone, and no request or command can change them."""

    def __init__(self, database: Database, configured: Mapping[str, str]) -> None:
        self._database = database
        self._configured = configured

    def items(self, tenant: str, session: str = "") -> list[CoreItem]:
        """A session's item replaces the tenant's of the same name."""
        sql = "SELECT name, text, session FROM core_items WHERE tenant = ? AND session IN ('', ?)"
        with self._database.reading() as connection:
            rows = connection.execute(sql, (tenant, session)).fetchall()
        stored = {
            name: CoreItem(name, text, "session" if owner else "tenant")
            for name, text, owner in sorted(rows, key=lambda row: (row[2], row[0]))
            if name not in self._configured
        }
        configured = [CoreItem(name, text, "config") for name, text in self._configured.items()]
        return [*configured, *stored.values()]

    def put(self, tenant: str, session: str, name: str, text: str) -> None:
        self._check_not_configured(name)
        if not 0 < len(name) <= _LONGEST_NAME or not 0 < len(text.strip()) <= _LONGEST_TEXT:
            raise BadRequest(
                f"A core item needs a name of at most {_LONGEST_NAME} characters "
                f"and a text of at most {_LONGEST_TEXT:,}."
            )
        with self._database.writing() as connection:
            sql = "SELECT count(*) FROM core_items WHERE tenant = ? AND session = ? AND name <> ?"
            if connection.execute(sql, (tenant, session, name)).fetchone()[0] >= _MOST_ITEMS:
                raise BadRequest(f"There are {_MOST_ITEMS} core items already, which is the limit.")
            connection.execute(
                "INSERT INTO core_items VALUES (?, ?, ?, ?) "
                "ON CONFLICT (tenant, session, name) DO UPDATE SET text = excluded.text",
                (tenant, session, name, text.strip()),
            )

    def remove(self, tenant: str, session: str, name: str) -> None:
        self._check_not_configured(name)
        sql = "DELETE FROM core_items WHERE tenant = ? AND session = ? AND name = ? RETURNING name"
        with self._database.writing() as connection:
            if not connection.execute(sql, (tenant, session, name)).fetchall():
                raise NotFound(f"There is no core item {name!r}.")

    def _check_not_configured(self, name: str) -> None:
        if name in self._configured:
            raise BadRequest(f"The core item {name!r} comes from the config, and is read-only.")

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        return await asyncio.to_thread(self._materials, context.scope, context.model.tokenizer)

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        """No conversation changes them."""

    def _materials(self, scope: Scope, tokenizer: Tokenizer) -> list[Material]:
        return [
            Material(
                source="core",
                name=item.name,
                text=(text := f"## {item.name}\n{item.text}"),
                version=digest(text.encode()).hex()[:12],
                kind="core",
                tokens=size_of(text, tokenizer),
                pinned=True,
            )
            for item in self.items(scope.tenant, scope.session)
        ]
