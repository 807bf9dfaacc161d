"""All that is stored of one user, across the stores."""

import msgspec

from proxy.app.storage import Storage
from proxy.archive.erasing import erase, wipe
from proxy.archive.erasures import begin_erasure, finish_erasure
from proxy.archive.filter import Filter
from proxy.core.errors import BadRequest
from proxy.core.scope import Scope
from proxy.sources.anchors.store import AnchorStore
from proxy.sources.core_items import CoreItems
from proxy.sources.histories import Histories
from proxy.sources.memory.past.store import PastStore
from proxy.sources.memory.store import MemoryStore

_TABLES = ("records", "memories", "histories", "anchor_segments", "core_items", "remembered_turns")


class Forgotten(msgspec.Struct, frozen=True):
    """How much of each kind was erased."""

    facts: int
    histories: int
    segments: int
    cached: int
    """Summaries, cached answers with their lookup keys, and shared counts and indexes."""
    records: int
    core_items: int
    conversations: int
    """Those that `remember` held."""

    @property
    def is_empty(self) -> bool:
        return not any(msgspec.structs.astuple(self))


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
    if len(known) > 1:
        raise BadRequest(f"Several tenants have a user {user!r}. Give --tenant: {', '.join(known)}")
    return known[0]


def elsewhere(storage: Storage, tenant: str, user: str) -> str:
    """What to tell someone who may have meant a namesake under another tenant."""
    others = ", ".join(each for each in tenants_with(storage, user) if each != tenant)
    return others and f"Other tenants have a user of this id; use --tenant for {others}."


def remove_fact(storage: Storage, tenant: str, user: str, fact_id: str) -> None:
    """Remove a fact, and its words from the conversations that `remember` holds."""
    words = MemoryStore(storage.database).remove(tenant, user, fact_id)
    PastStore(storage.database).unsay(tenant, user, words)


def forget(storage: Storage, tenant: str, user: str) -> Forgotten:
    """Erase a user, and the traces of their data. With nothing to erase, no file is rewritten."""
    if not user:
        raise BadRequest("Name the user to forget.")
    database, names = storage.database, _stored_as(user)
    memory, histories = MemoryStore(database), Histories(database)
    anchors, core = AnchorStore(database), CoreItems(database, {})
    # This comes first: from here on, the user's running requests store nothing more.
    was_unfinished = begin_erasure(database, tenant, user)
    with database.upkeep():
        gone = Forgotten(
            records=sum(erase(database, Filter(tenant=tenant, user=name)) for name in names),
            facts=sum(memory.forget_user(tenant, name) for name in names),
            histories=sum(histories.forget_user(tenant, name) for name in names),
            segments=sum(anchors.forget_user(tenant, name) for name in names),
            core_items=sum(core.forget_user(tenant, name) for name in names),
            conversations=sum(PastStore(database).forget_user(tenant, name) for name in names),
            cached=sum(
                storage.forget_disposable(Scope(tenant, name).prefix, always_wipe=was_unfinished)
                for name in names
            ),
        )
        if was_unfinished or not gone.is_empty:
            wipe(database)
    finish_erasure(database, tenant, user)
    return gone


def _stored_as(user: str) -> set[str]:
    """A user's id, and the garbled form in which 0.1.0 stored it if it came in Latin-1."""
    try:
        garbled = user.encode("latin-1").decode(errors="replace")
    except UnicodeEncodeError:
        return {user}
    return {user, garbled} if "\ufffd" in garbled else {user}
