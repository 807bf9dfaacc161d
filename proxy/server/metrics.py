"""Figures for Prometheus. No label takes its value from a caller, so their number is bounded."""

import asyncio
import os
from collections import defaultdict

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector
from structlog.typing import EventDict

from proxy.archive.record import Record

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that, when a process starts, makes its counts go to files."""

_TALLY_DELAY = 0.1
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_TOKEN_FIELDS = {
    "received": "tokens_received",
    "sent": "tokens_sent",
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_tokens",
    "cache_write": "cache_write_tokens",
}

disable_created_metrics()  # type: ignore[no-untyped-call]
_registry = CollectorRegistry()


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"ctxmode_{name}", meaning, labels, registry=_registry)


def _histogram(name: str, meaning: str) -> Histogram:
    return Histogram(f"ctxmode_{name}", meaning, ["mode"], registry=_registry, buckets=_SECONDS)


_requests = _counter(
    "requests", "Records, by how they ended.", "dialect", "mode", "origin", "state"
)
_tokens = _counter("tokens", "Tokens, by who counted what.", "mode", "origin", "kind")
_cache = _counter("cache_lookups", "Requests that consulted the cache.", "result")
_errors = _counter("error_responses", "Error responses of the proxy's own.", "status")
_faults = _counter("faults", "Warnings and errors in the log.", "event")
_added = _histogram("added_latency_seconds", "From a request's last byte until it is planned.")
_first_byte = _histogram("first_byte_seconds", "Until the answer starts, with the upstream's time.")

_waiting: list[Record] = []


def count_record(record: Record) -> None:
    """Records are tallied in batches, which keeps the work off each request's path."""
    if not _waiting:
        asyncio.get_running_loop().call_later(_TALLY_DELAY, tally)
    _waiting.append(record)


def count_error_response(status: int) -> None:
    _errors.labels(status).inc()


def count_fault(logger: object, level: str, event: EventDict) -> EventDict:
    """A log processor. Events are fixed phrases: all that varies is in their fields."""
    if level != "info":
        _faults.labels(event["event"]).inc()
    return event


def tally() -> None:
    groups = defaultdict(list)
    for record in _waiting:
        groups[record.dialect, record.mode, record.origin, record.state].append(record)
    _waiting.clear()
    for (dialect, mode, origin, state), records in groups.items():
        _requests.labels(dialect, mode, origin, state).inc(len(records))
        for kind, name in _TOKEN_FIELDS.items():
            _tokens.labels(mode, origin, kind).inc(sum([getattr(r, name) or 0 for r in records]))
        if origin == "request":
            _observe(mode, records)


def _observe(mode: str, records: list[Record]) -> None:
    added, first_byte = _added.labels(mode), _first_byte.labels(mode)
    for record in records:
        if record.planning_ms is not None:
            added.observe(record.planning_ms / 1000)
        if record.first_byte_ms is not None:
            first_byte.observe(record.first_byte_ms / 1000)
        if record.cache:
            _cache.labels(record.cache).inc()


def exposition() -> bytes:
    """The sums over all workers, in Prometheus's text format."""
    if SHARED_FOLDER not in os.environ:
        return generate_latest(_registry)
    everyone = CollectorRegistry()
    MultiProcessCollector(everyone)  # type: ignore[no-untyped-call]
    return generate_latest(everyone)
