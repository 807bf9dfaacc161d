"""Whose data a key reaches while there are no client keys, and whose a command means."""

from proxy.core.scope import tenant_of
from proxy.stores.database import Database

NO_KEY = "none"
"""What the docs give to an SDK that insists on a key. It is the same as no key."""
_STATE = ("memories", "core_items", "anchors", "histories", "remembered_turns")
_RECENT = 500


def tenant_of_key(database: Database, secret: bytes, key: str) -> str:
    tenant = tenant_of(key, secret)
    # In 0.1.0, `none` was a key like any other. Data from then stays within its reach.
    if key == NO_KEY and not _has_rows(database, tenant, (*_STATE, "records")):
        return tenant_of("", secret)
    return tenant


def tenant_of_command(database: Database, secret: bytes, key: str) -> str:
    """With no key, and nothing stored under no key, it is the one tenant that sends requests."""
    own = tenant_of_key(database, secret, key)
    if key or _has_rows(database, own, _STATE):
        return own
    callers = recent_callers(database)
    return callers[0] if len(callers) == 1 else own


def recent_callers(database: Database) -> list[str]:
    """The tenants of the latest requests, the newest first."""
    sql = f"SELECT tenant, origin FROM records ORDER BY seq DESC LIMIT {_RECENT}"
    with database.reading() as connection:
        rows = connection.execute(sql).fetchall()
    return list(dict.fromkeys(tenant for tenant, origin in rows if origin == "request"))


def _has_rows(database: Database, tenant: str, tables: tuple[str, ...]) -> bool:
    queries = (f"SELECT 1 FROM {table} WHERE tenant = ? LIMIT 1" for table in tables)
    with database.reading() as connection:
        return any(connection.execute(sql, (tenant,)).fetchall() for sql in queries)
