"""The keys that callers present to the proxy. Only their hashes are kept."""

import hashlib
import re
import secrets
import time

import msgspec

from proxy.core.errors import BadRequest, NotFound
from proxy.core.scope import CLIENT_KEY_PREFIX
from proxy.stores.database import Database

_ID_LENGTH = 8
_TENANT = re.compile(r"[\w.@-]{1,64}")


class ClientKey(msgspec.Struct, frozen=True):
    id: str
    """The part of the key after `ctxk-`, which is no secret."""
    tenant: str
    rate: int | None
    """Requests a minute."""
    created: float
    revoked: float | None


def hash_of(key: str) -> bytes:
    """Keys are long and random, so a fast hash leaves nothing to guess."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


class ClientKeys:
    """Revoked keys stay on record, so that revoking the last one does not let everyone in."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> dict[bytes, ClientKey]:
        """By hash, oldest first."""
        sql = "SELECT hash, id, tenant, rate, created, revoked FROM client_keys ORDER BY created"
        with self._database.reading() as connection:
            return {hashed: ClientKey(*rest) for hashed, *rest in connection.execute(sql)}

    def add(self, tenant: str, rate: int | None = None) -> tuple[str, ClientKey]:
        """Make a key. This is the only time that it is known."""
        if not _TENANT.fullmatch(tenant):
            raise BadRequest("A tenant's name is up to 64 letters, digits and any of . _ @ -")
        entry = ClientKey(secrets.token_hex(_ID_LENGTH // 2), tenant, rate, time.time(), None)
        key = f"{CLIENT_KEY_PREFIX}{entry.id}-{secrets.token_hex(24)}"
        with self._database.writing() as connection:
            row = (hash_of(key), *msgspec.structs.astuple(entry))
            connection.execute("INSERT INTO client_keys VALUES (?, ?, ?, ?, ?, ?)", row)
        return key, entry

    def revoke(self, name: str) -> None:
        self._change(name, "revoked = COALESCE(revoked, ?)", time.time())

    def limit(self, name: str, rate: int | None) -> None:
        self._change(name, "rate = ?", rate)

    def clear(self) -> None:
        with self._database.writing() as connection:
            connection.execute("DELETE FROM client_keys")

    def _change(self, name: str, change: str, value: object) -> None:
        """`name` is a key's id, or the key itself."""
        key_id = name.strip().removeprefix(CLIENT_KEY_PREFIX).partition("-")[0]
        with self._database.writing() as connection:
            sql = f"UPDATE client_keys SET {change} WHERE id = ?"
            if not connection.execute(sql, (value, key_id)).rowcount:
                raise NotFound("No key has this id. `ctxmode keys list` shows the ids.")
