"""Context that the proxy holds, as opposed to what the request brought."""

import msgspec


class Material(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One piece from a source. It is archived with the request, so a replay sees the same."""

    source: str
    name: str
    text: str
    version: str = ""
    pinned: bool = False
    """It is never left out in favour of something more relevant."""
