"""The dialects that the proxy speaks."""

from proxy.core.protocols import Dialect
from proxy.dialects.chat import Chat

CHAT: Dialect = Chat()
DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (CHAT,)}
