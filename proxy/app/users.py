"""All that is stored of one user, across the stores."""

import msgspec

from proxy.app.storage import Storage
from proxy.archive.erasing import erasing
from proxy.archive.reader import Filter
from proxy.core.errors import BadRequest
from proxy.core.scope import Scope
from proxy.sources.anchors.store import AnchorStore
from proxy.sources.histories import Histories
from proxy.sources.memory.store import MemoryStore

_TABLES = ("records", "memories", "histories", "anchor_segments")


class Forgotten(msgspec.Struct, frozen=True):
    facts: int
    histories: int
    segments: int
    cached: int
    """Summaries and cached answers, with their lookup keys."""
    records: int


def tenants_with(storage: Storage, user: str) -> list[str]:
    sql = " UNION ".join(f'SELECT tenant FROM {table} WHERE "user" = ?' for table in _TABLES)
    with storage.database.reading() as connection:
        return sorted(tenant for (tenant,) in connection.execute(sql, [user] * len(_TABLES)))


def tenant_for(storage: Storage, user: str, given: str | None) -> str:
    """Whose user a command means. The same id under another tenant is another person."""
    own = storage.tenant(given)
    known = [] if given or storage.has_own_key else tenants_with(storage, user)
    if not known or own in known:
        return own
    if known[1:]:
        raise BadRequest(f"Several tenants have a user {user!r}. Give --tenant: {', '.join(known)}")
    return known[0]


def elsewhere(storage: Storage, tenant: str, user: str) -> str:
    """What to tell someone who may have meant a namesake under another tenant."""
    others = ", ".join(each for each in tenants_with(storage, user) if each != tenant)
    return others and f"Other tenants have a user of this id; use --tenant for {others}."


def forget(storage: Storage, tenant: str, user: str) -> Forgotten:
    if not user:
        raise BadRequest("Name the user to forget.")
    database = storage.database
    # Records go first: a running request that finds its record gone stores nothing more.
    with erasing(database, Filter(tenant=tenant, user=user)) as records:
        return Forgotten(
            facts=MemoryStore(database).forget_user(tenant, user),
            histories=Histories(database).forget_user(tenant, user),
            segments=AnchorStore(database).forget_user(tenant, user),
            cached=storage.forget_disposable(Scope(tenant, user).prefix),
            records=records,
        )
