"""The proxy's own headers: what those of a request ask for, and those of its response."""

from collections.abc import Mapping

from proxy.core.errors import BadRequest
from proxy.core.options import parse_tokens
from proxy.exchange.stages import Attempt, Parsed, warnings_of

ARCHIVE = "x-context-archive"
CACHE = "x-context-cache"
_LONGEST_WARNING = 1000


def budget_in(headers: Mapping[str, str]) -> int | None:
    value = headers.get("x-context-budget")
    try:
        return parse_tokens(value) if value else None
    except ValueError as error:
        raise BadRequest(f"X-Context-Budget: {error}.") from None


def turns_in(headers: Mapping[str, str]) -> int | None:
    value = headers.get("x-context-turns", "").strip()
    if not value:
        return None
    if value.isascii() and value.isdigit() and len(value) < 10 and int(value) > 0:
        return int(value)
    raise BadRequest(f"X-Context-Turns: expected a positive whole number, not {value[:40]!r}.")


def check_opt_out(headers: Mapping[str, str], is_allowed: bool) -> None:
    """Refuse a request that asks to stay out of the archive, if that cannot be granted."""
    if (value := headers.get(ARCHIVE)) is None:
        return
    if value.strip().lower().replace("_", "-") != "no-text":
        raise BadRequest(f"X-Context-Archive: expected `no-text`, not {value[:40]!r}.")
    if not is_allowed:
        raise BadRequest(
            "X-Context-Archive: this proxy archives every request, so this one was not sent. "
            "Its operator can set archive.allow_opt_out."
        )


def response_headers(parsed: Parsed, attempt: Attempt | None) -> dict[str, str]:
    headers = {
        "x-context-id": parsed.id,
        "x-context-mode": parsed.selection.label,
        "x-context-tokens-received": str(parsed.conversation.tokens),
        "x-context-tokens-sent": str(attempt.tokens if attempt else 0),
        **parsed.trace.headers,
    }
    if warnings := warnings_of(parsed, attempt):
        # Escaping keeps line breaks and other scripts from breaking the header.
        joined = "; ".join(warnings).encode("unicode_escape").decode()
        headers["x-context-warning"] = joined[:_LONGEST_WARNING].strip()
    return headers
