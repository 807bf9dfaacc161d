"""The dialects that the proxy speaks."""

from collections.abc import Container

from proxy.core.protocols import Dialect
from proxy.dialects.chat import Chat
from proxy.dialects.messages import Messages
from proxy.dialects.responses import Responses

CHAT: Dialect = Chat()
RESPONSES: Dialect = Responses()
MESSAGES: Dialect = Messages()
DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (CHAT, RESPONSES, MESSAGES)}
COMMON = CHAT
"""The dialect that every upstream speaks."""


def dialect_of_client(headers: Container[str]) -> Dialect:
    """The dialect whose errors a client expects, where its path names none."""
    return MESSAGES if "anthropic-version" in headers else CHAT
