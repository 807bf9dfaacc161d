"""Whose session a command means, when it names no user."""

from collections.abc import Iterable

from proxy.core.errors import BadRequest


def only_user(session: str, users: Iterable[str]) -> str:
    """The one user who has this session id. With several, nothing may be removed on a guess."""
    distinct = set(users)
    if len(distinct) > 1:
        raise BadRequest(
            f"{len(distinct)} users have a session {session!r}. Say whose, with --user or ?user=."
        )
    return next(iter(distinct), "")
