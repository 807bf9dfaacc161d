"""A request as it arrives, and what its `X-Context-*` headers ask for."""

from collections.abc import Mapping
from dataclasses import dataclass

from proxy.core.errors import BadRequest
from proxy.core.options import parse_tokens
from proxy.core.protocols import Dialect
from proxy.upstream.routes import Caller

_LONGEST_NAME = 256


@dataclass(slots=True)
class Inbound:
    dialect: Dialect
    data: bytes
    headers: Mapping[str, str]
    """By lower-case name."""
    tenant: str
    query: str = ""
    url_mode: str = ""
    """The mode in a base URL of the form `/m/<mode>/v1`."""
    caller: Caller = "operator"

    @property
    def mode_names(self) -> str:
        return self.headers.get("x-context-mode", "").strip() or self.url_mode

    @property
    def budget(self) -> int | None:
        value = self.headers.get("x-context-budget")
        try:
            return parse_tokens(value) if value else None
        except ValueError as error:
            raise BadRequest(f"X-Context-Budget: {error}.") from None

    @property
    def turns(self) -> int | None:
        value = self.headers.get("x-context-turns", "").strip()
        if not value:
            return None
        if value.isascii() and value.isdigit() and len(value) < 10 and int(value) > 0:
            return int(value)
        raise BadRequest(f"X-Context-Turns: expected a positive whole number, not {value[:40]!r}.")

    def scope_name(self, kind: str, default: str = "") -> str:
        """The user, session or task."""
        name = self.headers.get(f"x-context-{kind}", "").strip() or default
        if len(name) > _LONGEST_NAME or "\0" in name:
            raise BadRequest(f"The {kind} id must be text of at most {_LONGEST_NAME} characters.")
        return name
