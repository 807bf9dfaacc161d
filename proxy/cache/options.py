"""The `cache` section of the settings."""

from typing import Annotated, Literal

from pydantic import Field

from proxy.core.options import Options

STORE = "answers"


class CacheOptions(Options):
    lifetime_hours: Annotated[float, Field(gt=0, le=100_000)] = 24
    changing_lifetime_seconds: Annotated[float, Field(ge=0, le=10**9)] = 0
    """How long an answer about the present, or the asker's own state, may be served again."""
    size_mb: Annotated[float, Field(ge=1, le=10_000_000)] = 512
    match: Literal["exact", "normalised", "similar", "learned"] = "learned"
    """The loosest kind of match that is served."""
    accepted_error_rate: Annotated[float, Field(ge=0, le=1)] = 0.02
    """Learned answers stop being served when checks show more than this share to be wrong."""
    checked_share: Annotated[float, Field(ge=0, le=1)] = 0.05
    """The share of learned hits that go to the model instead, to check the stored answer."""
    share_between_users: bool = False
    """One user's answer may go to another user of the same API key, as suits an FAQ bot."""
    judge: str | None = None
    """A model that settles whether two close questions, or two answers, are the same."""

    @property
    def lifetime(self) -> float:
        return self.lifetime_hours * 3600

    @property
    def reads_grammar(self) -> bool:
        return self.match in ("similar", "learned")

    @property
    def size_limit(self) -> int:
        return int(self.size_mb * 2**20)
