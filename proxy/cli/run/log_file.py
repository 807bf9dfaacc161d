"""Keeping the proxy's log off the terminal, which belongs to the client."""

import contextlib
import os
import sys
from collections.abc import Iterator

from proxy.settings import Settings

LOG_FILE = "run.log"
_LARGEST = 8 << 20
_STDERR = 2


@contextlib.contextmanager
def logging_to_file(settings: Settings) -> Iterator[int]:
    """Send this process's standard error to the log file, and give a descriptor of the real one."""
    file = settings.data_dir / LOG_FILE
    with contextlib.suppress(OSError):
        if file.stat().st_size > _LARGEST:
            file.replace(file.with_suffix(".old.log"))
    log = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    real = os.dup(_STDERR)
    os.dup2(log, _STDERR)
    os.close(log)
    try:
        yield real
    finally:
        with contextlib.suppress(OSError):
            sys.stderr.flush()
        os.dup2(real, _STDERR)
        os.close(real)
