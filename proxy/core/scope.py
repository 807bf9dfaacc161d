"""Whose state a request may touch."""

import re
from hashlib import blake2s

import msgspec

from proxy.core.body import digest

CLIENT_KEY_PREFIX = "ctxk-"
LONGEST_ID = 256
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def tenant_of(credential: str, secret: bytes) -> str:
    """A keyed hash, from which the credential cannot be guessed."""
    return blake2s(credential.encode(), key=secret, digest_size=12).hexdigest()


def stored_id(given: str) -> str:
    """A user's id as it is stored: itself, or a digest of one that no column could hold."""
    if len(given) <= LONGEST_ID and (given.isprintable() or not _UNSTORABLE.search(given)):
        return given
    return digest(given.encode(errors="surrogatepass")).hex()


class Scope(msgspec.Struct, frozen=True):
    """The tenant (the caller's key), and within it the user, session and task, if named."""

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
