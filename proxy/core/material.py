"""Context that the proxy holds, as opposed to what the request brought."""

from typing import Literal

import msgspec


class Material(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One piece from a source. It is archived with the request, so a replay sees the same."""

    source: str
    name: str
    text: str
    version: str = ""
    kind: Literal["", "core", "memory", "provided", "profile", "past"] = ""
    """Which step places it."""
    tokens: int = 0
    weight: float = 0.0
    """Its claim to room, from 0 to 1, apart from what the step itself can judge."""
    spoken: bool = False
    """It is the user's own words, from some request."""
    pinned: bool = False
    """It is never left out in favour of something more relevant."""
    whole: bool = False
    """It is a whole file, which takes the place of that file's passages if it fits."""
