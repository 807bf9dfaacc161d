"""Who may use the inspector: one-time links, and the sessions that they start."""

import hmac
import secrets

from proxy.app.storage import SERVER_STORE, Storage
from proxy.server.admin_token import admin_token
from proxy.settings import Settings

# In seconds.
LINK_LIFE = 3600
SESSION_LIFE = 12 * 3600

_LINKS, _SESSIONS = "sign-in:link:", "sign-in:session:"


class SignIns:
    """Links and sessions, kept as keyed hashes in the store that all workers share. Calls block."""

    def __init__(self, settings: Settings, storage: Storage) -> None:
        self._settings = settings
        self._secret = storage.secret
        self._token = admin_token(settings, storage).encode()
        self._store = storage.disposable(SERVER_STORE)

    def new_link(self) -> str:
        """A link that signs in once. Its code is a fragment, which reaches no server's log."""
        code = secrets.token_hex(20)
        self._store.put(self._link_key(code.encode()), b"unused", LINK_LIFE)
        return f"{local_origin(self._settings)}/ui/#link={code}"

    def start(self, credential: bytes) -> str | None:
        """A new session, given a link's code or the admin token."""
        if not self._is_token(credential) and not self._use_link(credential):
            return None
        session = secrets.token_hex(32)
        self._store.put(self._session_key(session.encode()), b"open", SESSION_LIFE)
        return session

    def admits(self, credential: bytes) -> bool:
        """Whether this is the admin token, or a session that has not ended."""
        return self._is_token(credential) or bool(self._store.get(self._session_key(credential)))

    def end(self, session: bytes) -> None:
        # Unlike `delete`, this fails if the store is away, when the session would outlive it.
        self._store.erase(self._session_key(session))

    def end_all(self) -> int:
        """End every session and unused link, and say how many sessions there were."""
        self._store.erase(_LINKS)
        return self._store.erase(_SESSIONS)

    def _is_token(self, credential: bytes) -> bool:
        return hmac.compare_digest(credential, self._token)

    def _use_link(self, code: bytes) -> bool:
        key = self._link_key(code)
        # Of two workers that find it at once, only one can add the mark.
        if not self._store.get(key) or not self._store.add(f"{key}:used", b"used", LINK_LIFE):
            return False
        self._store.delete(key)
        return True

    def _link_key(self, code: bytes) -> str:
        return _LINKS + hmac.digest(self._secret, code, "sha256").hex()

    def _session_key(self, session: bytes) -> str:
        # With the token in the key, a new token ends every session.
        return _SESSIONS + hmac.digest(self._secret + self._token, session, "sha256").hex()


def local_origin(settings: Settings) -> str:
    """The server's address, for a browser on the same machine."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    if ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{settings.port}"
