"""Who a request is from: its user, session and task, from wherever its client names them."""

from collections.abc import Iterable, Mapping

import msgspec

from proxy.core.errors import BadRequest
from proxy.core.options import Options
from proxy.core.scope import LONGEST_ID, Scope, stored_id
from proxy.dialects import wire

_USER_HEADERS = ("x-openwebui-user-id",)
_SESSION_HEADERS = (
    "x-claude-code-session-id",
    "x-openwebui-chat-id",
    "x-session-id",
    "session-id",
    "session_id",
)


class IdentityOptions(Options):
    """Where else to look when a request has no `X-Context-User` or `X-Context-Session`."""

    user_headers: tuple[str, ...] = ()
    """Headers that name the user. They come before those of known clients, and before the body."""
    session_headers: tuple[str, ...] = ()
    """Headers that name the session. They come before those of known clients."""


def scope_of(tenant: str, headers: Mapping[str, str], user: str, options: IdentityOptions) -> Scope:
    """`user` is the one that the body names."""
    user, session = _without_session(user)
    user = _first(headers, (*options.user_headers, *_USER_HEADERS)) or user
    session = _first(headers, (*options.session_headers, *_SESSION_HEADERS)) or session
    return Scope(
        tenant,
        scope_name("user", headers) or stored_id(user),
        scope_name("session", headers) or stored_id(session),
        scope_name("task", headers),
    )


def scope_name(kind: str, headers: Mapping[str, str]) -> str:
    """The user, session or task that the proxy's own header names."""
    # Other kinds of space are part of the name.
    name = headers.get(f"x-context-{kind}", "").strip(" \t")
    if len(name) > LONGEST_ID or "\0" in name:
        raise BadRequest(f"The {kind} id must be text of at most {LONGEST_ID} characters.")
    return name


def _first(headers: Mapping[str, str], names: Iterable[str]) -> str:
    for name in names:
        if value := headers.get(name.lower()):
            return value
    return ""


def _without_session(user: str) -> tuple[str, str]:
    """A user's id and the session's, where a client packs both into one JSON object."""
    if not user.startswith("{"):
        return user, ""
    packed = wire.load_object(user.encode(errors="replace"))
    session = packed.pop("session_id", None)
    if not isinstance(session, str):
        return user, ""
    return (msgspec.json.encode(packed).decode() if packed else ""), session
