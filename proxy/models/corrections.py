"""What has been learned of one model, as corrections to the table."""

import contextlib
import dataclasses

import msgspec
from msgspec.structs import replace

from proxy.core.model import Model
from proxy.models.calibration import rescaled


class Corrections(msgspec.Struct, frozen=True, omit_defaults=True):
    """The limits and counts that an upstream has shown. Each replaces the table's if set."""

    window: int | None = None
    max_input: int | None = None
    served: int | None = None
    """The window that the server claims. If that changes, the two limits above are void."""
    scales: tuple[float, float] | None = None
    """Those of an `Estimate`."""
    raised: bool = False
    """The estimate has been too low before."""

    @classmethod
    def read(cls, stored: bytes | None) -> "Corrections":
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.json.decode(stored or b"{}", type=cls)
        return cls()

    def under(self, served: int | None) -> "Corrections":
        """What still holds, now that the server claims this window."""
        if served in (self.served, None):
            return self
        return replace(self, window=None, max_input=None, served=served)

    def applied_to(self, model: Model) -> Model:
        if windows := [window for window in (self.served, self.window) if window]:
            window = min(windows if model.guessed else [*windows, model.window])
            model = dataclasses.replace(
                model, window=window, guessed=False, discovered=bool(self.served)
            )
        if self.max_input:
            window = max(model.window, self.max_input) if model.guessed else model.window
            model = dataclasses.replace(
                model, window=window, max_input=self.max_input, guessed=False
            )
        if self.scales:
            model = dataclasses.replace(model, tokenizer=rescaled(model.tokenizer, *self.scales))
        return model
