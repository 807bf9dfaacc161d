"""Reading a file in a worker process, where it can take only so much time and memory."""

import atexit
import contextlib
import queue
import subprocess
import sys
import threading
import time

import msgspec

from proxy.core.body import digest
from proxy.core.memo import Memo
from proxy.extraction.formats import Extracted
from proxy.extraction.frames import read_frame, write_frame

SECONDS = 30.0
_WORKERS = 2
# The worker imports from where this process does, and never from the current folder.
_START = "import sys; sys.path[:] = sys.argv[1:]; from proxy.extraction.worker import main; main()"


class ExtractionWorker:
    """A process that reads one file at a time. It starts on first use, and again after a fault."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self.stop)

    def read(self, data: bytes, reader: str, seconds: float) -> Extracted:
        process = self._running()
        assert process.stdin and process.stdout
        deadline = time.monotonic() + seconds
        timer = threading.Timer(seconds, process.kill)
        timer.daemon = True
        timer.start()
        try:
            write_frame(process.stdin, reader.encode())
            write_frame(process.stdin, data)
            return msgspec.msgpack.decode(read_frame(process.stdout), type=Extracted)
        except OSError, EOFError:
            self.stop()
            if time.monotonic() >= deadline:
                return Extracted(problem=f"not read within {seconds:g} seconds")
            return Extracted(problem="damaged, or too large to read")
        finally:
            timer.cancel()

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            # Leaving the block closes the pipes, which fails if a write was cut short.
            with contextlib.suppress(OSError), process:
                process.kill()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
        return self._process


# The worker that was used last is used next, so a second starts only when two files come at once.
_idle: queue.LifoQueue[ExtractionWorker] = queue.LifoQueue()
for _ in range(_WORKERS):
    _idle.put(ExtractionWorker())

_extracted: Memo[tuple[str, bytes], Extracted] = Memo(32_000_000, lambda each: 300 + len(each.text))


def extract(data: bytes, reader: str) -> Extracted:
    """The text of a file, or the cause why it has none. This blocks, so call it on a thread.

    `reader` is a value of `formats.READERS`.
    """

    def compute() -> Extracted:
        worker = _idle.get()
        try:
            return worker.read(data, reader, SECONDS)
        finally:
            _idle.put(worker)

    return _extracted.fetch((reader, digest(data)), compute)
