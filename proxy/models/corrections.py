"""What has been learned of one model, as corrections to the table."""

import contextlib
import dataclasses
from typing import Any

import msgspec
from msgspec.structs import replace

from proxy.core.model import Model
from proxy.models.calibration import rescaled
from proxy.models.discovery import Listing

_LIMITS = ("max_input", "max_output", "max_images", "max_bytes")


class Corrections(msgspec.Struct, frozen=True, omit_defaults=True):
    """The limits and counts that an upstream has shown. Each replaces the table's if set."""

    window: int | None = None
    max_input: int | None = None
    max_output: int | None = None
    served: int | None = None
    """The window that the server claims. If that changes, the three limits above are void."""
    self_hosted: bool = False
    """The server is one that people run for themselves, so no provider's prices apply."""
    max_images: int | None = None
    max_bytes: int | None = None
    scales: tuple[float, float] | None = None
    """Those of an `Estimate`."""
    raised: bool = False
    """The estimate has been too low before."""

    @classmethod
    def read(cls, stored: bytes | None) -> Corrections:
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(stored or b"{}", type=cls)
        return cls()

    def under(self, listing: Listing | None) -> Corrections:
        """What still holds, now that the server says this of the model."""
        if listing is None:
            return self
        listed = replace(self, served=listing.window, self_hosted=listing.self_hosted)
        if listing.window == self.served:
            return listed
        return replace(listed, window=None, max_input=None, max_output=None)

    def applied_to(self, model: Model) -> Model:
        changes: dict[str, Any] = {}
        if windows := [window for window in (self.served, self.window) if window]:
            window = min(windows if model.guessed else [*windows, model.window])
            changes |= {"window": window, "guessed": False}
            if model.guessed:
                changes["max_input"] = None
        elif self.max_input and model.guessed:
            # Only the input's limit is known, so the guess must not be the one that binds.
            changes |= {"window": max(model.window, 2 * self.max_input), "guessed": False}
        changes |= {name: limit for name in _LIMITS if (limit := getattr(self, name))}
        if self.max_output:
            changes["enforces_output"] = True
        if self.self_hosted:
            changes["prices"] = None
        if self.scales:
            changes["tokenizer"] = rescaled(model.tokenizer, *self.scales)
        return dataclasses.replace(model, **changes) if changes else model
