"""Whose state a request may touch."""

from hashlib import blake2s

import msgspec

from proxy.core.body import digest

CLIENT_KEY_PREFIX = "ctxk-"


def tenant_of(credential: str, secret: bytes) -> str:
    """A keyed hash, from which the credential cannot be guessed."""
    return blake2s(credential.encode(), key=secret, digest_size=12).hexdigest()


class Scope(msgspec.Struct, frozen=True):
    tenant: str
    user: str = ""
    session: str = ""
    task: str = ""

    def key(self, kind: str, *names: str | bytes) -> str:
        """A key for disposable data. All of one user's keys start with `prefix`."""
        return f"{self.prefix}{kind}/{digest(msgspec.msgpack.encode(names)).hex()}"

    @property
    def prefix(self) -> str:
        return f"{self.tenant}/{digest(self.user.encode()).hex()}/"
