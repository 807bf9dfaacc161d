"""The token that opens `/admin`."""

import hmac

from proxy.app.storage import Storage
from proxy.settings import Settings


def admin_token(settings: Settings, storage: Storage) -> str:
    """The operator's token, or else one derived from the stored secret, so all workers agree."""
    if settings.admin_token:
        return settings.admin_token.get_secret_value()
    return hmac.digest(storage.secret, b"admin token", "sha256").hex()[:40]
