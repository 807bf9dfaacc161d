"""Who is calling."""

from collections.abc import Mapping

from proxy.core.scope import tenant_of
from proxy.upstream.headers import credential_of


class Access:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self.requires_keys = False

    async def admit(self, headers: Mapping[str, str]) -> str:
        """The caller's tenant."""
        return tenant_of(credential_of(headers), self._secret)
