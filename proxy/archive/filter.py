"""Saying which records are wanted."""

import dataclasses
from dataclasses import dataclass

from proxy.archive.record import Record

_WARNED = "r.seq IN (SELECT seq FROM responses WHERE LENGTH(warnings) > 2)"
_EXACT = ("model", "tenant", "user", "session", "task", "state", "origin", "parent")


@dataclass(frozen=True, slots=True)
class Filter:
    """Which records. Each field that is set must match."""

    mode: str | None = None
    model: str | None = None
    tenant: str | None = None
    user: str | None = None
    session: str | None = None
    task: str | None = None
    state: str | None = None
    origin: str | None = None
    parent: str | None = None
    conversation: str | None = None
    """The id of any one of its requests."""
    warned: bool = False
    """Only those with a warning."""
    since: float | None = None
    until: float | None = None
    recent: int | None = None
    """Among the newest so many records only."""
    through: int | None = None
    """No newer than the record with this `seq`."""
    in_session: bool = False
    """Only those that name a session."""
    search: str | None = None
    """Words anywhere in the request, the prompt or the answer, or an id."""

    def conditions(self) -> tuple[list[str], list[object]]:
        """SQL for all but `search` and `conversation`, on `records r`."""
        tests: dict[str, object] = {f'r."{name}" = ?': getattr(self, name) for name in _EXACT}
        tests |= {"r.created >= ?": self.since, "r.created < ?": self.until}
        tests |= {"r.seq <= ?": self.through, "r.session != ?": "" if self.in_session else None}
        tests["r.seq > (SELECT MAX(seq) FROM records) - ?"] = self.recent
        # `budget` finds `budget, cache` too.
        tests["', ' || r.mode || ',' LIKE ?"] = self.mode and f"%, {self.mode},%"
        given = {test: value for test, value in tests.items() if value is not None}
        return [*given, *([_WARNED] if self.warned else [])], list(given.values())

    def admits(self, record: Record) -> bool:
        """The same conditions, for a record that is in no database."""
        return (
            all(getattr(self, name) in (None, getattr(record, name)) for name in _EXACT)
            and (self.since is None or record.created >= self.since)
            and (self.until is None or record.created < self.until)
            and (not self.mode or f", {self.mode}," in f", {record.mode},")
        )

    def only_requests(self) -> Filter:
        """Without replays and the proxy's own calls."""
        return dataclasses.replace(self, origin="request")
