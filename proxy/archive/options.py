"""The settings that say what the archive keeps."""

from typing import Annotated

from pydantic import Field

from proxy.core.options import Options

_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Keep(Options):
    """Past either limit, the oldest goes. With neither, everything stays."""

    days: _Amount | None = None
    mb: _Amount | None = None


class ArchiveOptions(Options):
    keep_text: Keep = Keep()
    keep_figures: Keep = Keep()
    """A record's text goes with its figures, at the latest."""
    allow_opt_out: bool = False
    """Whether a request may send `X-Context-Archive: no-text`."""

    @property
    def expires(self) -> bool:
        return any(keep.days or keep.mb for keep in (self.keep_text, self.keep_figures))
