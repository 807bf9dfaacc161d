"""Reading a request's cache markers: where they stand, and how long they ask to be kept."""

import re
from typing import NamedTuple, Self

from proxy.core.body import Body, Item
from proxy.core.model import Model
from proxy.core.protocols import Request
from proxy.dialects import wire
from proxy.dialects.breakpoints import ANTHROPIC, OPENAI_CHAT

USUAL_LIFETIMES = {"cache_control": 300, "prompt_cache_breakpoint": 1800}
"""In seconds, by the field that marks a prefix."""

_TTL = re.compile(rb'"ttl"\s*:\s*"(\d{1,4})([mh])"')
_SECONDS = {b"m": 60, b"h": 3600}
_OPTIONS = "prompt_cache_options"


class Markers(NamedTuple):
    """How one request marks its prefixes."""

    name: bytes
    pattern: re.Pattern[bytes]
    usual_lifetime: int
    at_end: int
    """The seconds of the breakpoint that the provider itself puts at the end, or 0."""
    has_system_field: bool
    """The system prompt is a field, and not among the items."""

    @classmethod
    def of(cls, request: Request, model: Model, rewritten: Body | None = None) -> Self | None:
        """None for a model that needs no markers. `rewritten` is a plan's body for the request."""
        if model.breakpoint is None:
            return None
        fields, usual = request.fields, USUAL_LIFETIMES[model.breakpoint]
        name = model.breakpoint.encode()
        has_system = wire.is_set(fields, "system") or wire.is_set(fields, "instructions")
        if model.breakpoint == ANTHROPIC.field:
            is_automatic = wire.is_set(fields, ANTHROPIC.field)
            at_end = _lifetime(fields[ANTHROPIC.field], usual) if is_automatic else 0
            return cls(name, ANTHROPIC.markers, usual, at_end, has_system)
        # A plan may add the options, and then only to turn the provider's own breakpoint off.
        is_explicit = wire.object_in(fields, _OPTIONS).get("mode") == "explicit"
        if rewritten and _OPTIONS not in fields:
            is_explicit = f'"{_OPTIONS}":'.encode() in rewritten.tail
        return cls(name, OPENAI_CHAT.markers, usual, 0 if is_explicit else usual, has_system)

    def lifetime_in(self, text: Item) -> int:
        """The seconds that the last marker in some JSON asks for, or 0 if there is none."""
        # Markers stand near the end, and a pattern would read all that comes before them.
        data = bytes(text)
        at = len(data)
        while (at := data.rfind(self.name, 0, at)) >= 0:
            if found := self.pattern.match(data, at - 1):
                return _lifetime(found[1], self.usual_lifetime)
        return 0


def _lifetime(marker: Item, usual: int) -> int:
    ttl = _TTL.search(marker)
    return int(ttl[1]) * _SECONDS[ttl[2]] if ttl else usual
