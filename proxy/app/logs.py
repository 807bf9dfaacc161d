"""Log lines, on standard error."""

import contextlib
import logging
import os
from collections.abc import Sequence

import structlog
from structlog.processors import JSONRenderer, KeyValueRenderer, TimeStamper
from structlog.typing import Processor


def configure_logs(
    level: int = logging.INFO, style: str = "text", watchers: Sequence[Processor] = ()
) -> None:
    """`style` is `text` or `json`. Each watcher sees every event."""
    # Both escape their values, so a caller's text cannot forge a line.
    text = KeyValueRenderer(key_order=["time", "level", "event"])
    structlog.configure(
        processors=[
            *watchers,
            structlog.processors.add_log_level,
            structlog.processors.format_exc_info,
            TimeStamper("iso", key="time"),
            JSONRenderer() if style == "json" else text,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=_StandardError,
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryMessages()], level=logging.WARNING, force=True)


class _StandardError:
    """A logger that writes each line at once, so workers' lines do not mix, and never fails."""

    def __init__(self, *_: object) -> None:
        pass

    def info(self, line: str) -> None:
        with contextlib.suppress(OSError):
            os.write(2, f"{line}\n".encode())

    warning = error = critical = exception = info


class _LibraryMessages(logging.Handler):
    """Gives the messages of uvicorn, asyncio and the like the same form as ours."""

    def emit(self, record: logging.LogRecord) -> None:
        log = structlog.get_logger()
        write = log.error if record.levelno >= logging.ERROR else log.warning
        trace = {"exc_info": record.exc_info} if record.exc_info else {}
        write("library message", source=record.name, message=record.getMessage(), **trace)
