"""Core items: standing text that joins the system prompt, and is never evicted or expired."""

from collections.abc import Mapping, Sequence

import msgspec

from proxy.core.answer import Answer
from proxy.core.body import digest
from proxy.core.errors import BadRequest, NotFound
from proxy.core.material import Material
from proxy.core.protocols import RequestContext
from proxy.core.scope import Scope
from proxy.sources.owners import only_user
from proxy.sources.sizes import size_of
from proxy.stores.database import Database
from proxy.stores.deadline import in_time

_LONGEST_NAME, _LONGEST_TEXT, _MOST_ITEMS = 100, 200_000, 200
_OWNED = 'tenant = ? AND session = ? AND "user" = ?'


class CoreItem(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    text: str
    origin: str
    """`config`, `tenant` or `session`."""
    user: str = ""
    """Whose session it is in."""


class CoreItems:
    """The source of core items. Those in the config are for everyone, and are read-only.

    Users may pick the same session id, so a session's items belong to one user. An item that was
    added with no user becomes the item of the first user who is given it.
    """

    def __init__(self, database: Database, configured: Mapping[str, str]) -> None:
        self._database = database
        self._configured = configured

    def items(self, tenant: str, session: str = "", user: str | None = None) -> list[CoreItem]:
        """What a user's session is given, or with no user, the items of all who have that id.

        A session's item replaces the tenant's of the same name.
        """
        sql = 'SELECT name, text, session, "user" FROM core_items '
        sql += "WHERE tenant = ? AND session IN ('', ?) "
        # Later rows win, and an item that nobody has had yet is the newest.
        sql += """ORDER BY session, "user" = '', name"""
        with self._database.reading() as connection:
            rows = connection.execute(sql, (tenant, session)).fetchall()
        stored: dict[tuple[str, str], CoreItem] = {}
        for name, text, in_session, owner in rows:
            if name in self._configured or (user is not None and owner not in ("", user)):
                continue
            if user is None and owner:
                stored.pop((name, ""), None)
            item = CoreItem(name, text, "session" if in_session else "tenant", owner)
            stored[name, owner if user is None else ""] = item
        configured = [CoreItem(name, text, "config") for name, text in self._configured.items()]
        # In an order that does not change when a user takes an item over.
        return [*configured, *sorted(stored.values(), key=lambda i: (i.origin != "tenant", i.name))]

    def put(self, tenant: str, session: str, name: str, text: str, user: str | None = None) -> None:
        self._check_not_configured(name)
        if not 0 < len(name) <= _LONGEST_NAME or not 0 < len(text.strip()) <= _LONGEST_TEXT:
            raise BadRequest(
                f"A core item needs a name of at most {_LONGEST_NAME} characters "
                f"and a text of at most {_LONGEST_TEXT:,}."
            )
        owner = (tenant, session, (user or "") if session else "")
        with self._database.writing() as connection:
            sql = f"SELECT count(*) FROM core_items WHERE {_OWNED} AND name <> ?"
            if connection.execute(sql, (*owner, name)).fetchone()[0] >= _MOST_ITEMS:
                raise BadRequest(f"There are {_MOST_ITEMS} core items already, which is the limit.")
            connection.execute(
                'INSERT INTO core_items (tenant, session, "user", name, text) '
                'VALUES (?, ?, ?, ?, ?) ON CONFLICT (tenant, session, "user", name) '
                "DO UPDATE SET text = excluded.text",
                (*owner, name, text.strip()),
            )

    def remove(self, tenant: str, session: str, name: str, user: str | None = None) -> None:
        self._check_not_configured(name)
        named, values = (
            "FROM core_items WHERE tenant = ? AND session = ? AND name = ?",
            (tenant, session, name),
        )
        with self._database.writing() as connection:
            if user is None:
                rows = connection.execute(f'SELECT "user" {named}', values).fetchall()
                user = only_user(session, [owner for (owner,) in rows if owner])
            sql = f"""DELETE {named} AND "user" IN ('', ?) RETURNING name"""
            if not connection.execute(sql, (*values, user)).fetchall():
                raise NotFound(f"There is no core item {name!r}.")

    def forget_user(self, tenant: str, user: str) -> int:
        sql = 'DELETE FROM core_items WHERE tenant = ? AND "user" = ? RETURNING 1'
        with self._database.writing() as connection:
            return len(connection.execute(sql, (tenant, user)).fetchall())

    def _check_not_configured(self, name: str) -> None:
        if name in self._configured:
            raise BadRequest(f"The core item {name!r} comes from the config, and is read-only.")

    async def gather(self, context: RequestContext) -> Sequence[Material]:
        return await in_time(self._materials, context)

    async def learn(self, context: RequestContext, answer: Answer) -> None:
        """No conversation changes them."""

    def _materials(self, context: RequestContext) -> list[Material]:
        scope = context.scope
        items = self.items(scope.tenant, scope.session, scope.user)
        has_no_owner = any(item.origin == "session" and not item.user for item in items)
        if has_no_owner and scope.user and not context.offline:
            self._hand_over(scope)
            items = self.items(scope.tenant, scope.session, scope.user)
        return [
            Material(
                source="core",
                name=item.name,
                text=(text := f"## {item.name}\n{item.text}"),
                version=digest(text.encode()).hex()[:12],
                kind="core",
                tokens=size_of(text, context.model.tokenizer),
                pinned=True,
            )
            for item in items
        ]

    def _hand_over(self, scope: Scope) -> None:
        """Make a session's ownerless items this user's, in place of any of the same name."""
        own, ownerless = ((scope.tenant, scope.session, user) for user in (scope.user, ""))
        with self._database.writing() as connection:
            names = f"SELECT name FROM core_items WHERE {_OWNED}"
            sql = f"DELETE FROM core_items WHERE {_OWNED} AND name IN ({names})"
            connection.execute(sql, (*own, *ownerless))
            sql = f'UPDATE core_items SET "user" = ? WHERE {_OWNED}'
            connection.execute(sql, (scope.user, *ownerless))
