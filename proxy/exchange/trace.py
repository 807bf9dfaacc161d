"""The trace: the one part of a request that changes as it goes."""

import asyncio
import time
from dataclasses import dataclass, field


@dataclass(slots=True)
class Trace:
    """What any stage has to tell the caller or the archive. No decision reads it."""

    asked_at: float = field(default_factory=time.time)
    """When the request came in. For a side call, that is the request that it serves."""
    started: float = field(default_factory=time.perf_counter)
    warnings: list[str] = field(default_factory=list)
    notes: dict[str, object] = field(default_factory=dict)
    """JSON values to keep with the record."""
    headers: dict[str, str] = field(default_factory=dict)
    """Further headers for the response."""
    writes: dict[asyncio.Task[None], str] = field(default_factory=dict)
    """What it has given the database's backlog, and what each write stores."""

    @property
    def elapsed_ms(self) -> float:
        return round((time.perf_counter() - self.started) * 1000, 2)

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
