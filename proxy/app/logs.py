"""Log lines, on standard error."""

import contextlib
import functools
import logging
import os
import time
from collections.abc import Sequence

import msgspec
import structlog
from structlog.typing import EventDict, Processor


def configure_logs(
    level: int = logging.INFO, style: str = "text", watchers: Sequence[Processor] = ()
) -> None:
    """`style` is `text` or `json`. Each watcher sees every event."""
    structlog.configure(
        processors=[*watchers, _as_json if style == "json" else _as_text],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=_StandardError,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryMessages()], level=logging.WARNING, force=True)


class _StandardError:
    """Each line is one write, so workers' lines do not mix. A failed write fails no request."""

    def __init__(self, *_: object) -> None:
        pass

    def info(self, line: bytes) -> None:
        with contextlib.suppress(OSError):
            os.write(2, line)

    warning = error = critical = exception = info


class _LibraryMessages(logging.Handler):
    """Gives the messages of uvicorn, asyncio and the like the same form as ours."""

    def emit(self, record: logging.LogRecord) -> None:
        log = structlog.get_logger()
        write = log.error if record.levelno >= logging.ERROR else log.warning
        trace = {"exc_info": record.exc_info} if record.exc_info else {}
        write("library message", source=record.name, message=record.getMessage(), **trace)


def _as_text(logger: object, level: str, event: EventDict) -> bytes:
    # Values are written with `repr`, so a caller's text cannot forge a line.
    pairs = [f"{name}={value!r}" for name, value in _fields(level, event).items()]
    return f"{' '.join(pairs)}\n".encode()


def _as_json(logger: object, level: str, event: EventDict) -> bytes:
    fields = _fields(level, event)
    try:
        return msgspec.json.encode(fields, enc_hook=repr) + b"\n"
    except UnicodeEncodeError:
        return msgspec.json.encode({name: ascii(value) for name, value in fields.items()}) + b"\n"


def _fields(level: str, event: EventDict) -> EventDict:
    if "exc_info" in event:
        event = structlog.processors.format_exc_info(None, level, event)
    second, fraction = divmod(time.time(), 1)
    stamp = f"{_second(second)}.{int(fraction * 1000):03}Z"
    return {
        "time": stamp,
        "level": "error" if level == "exception" else level,
        "event": "",
        **event,
    }


@functools.lru_cache(1)
def _second(second: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))
