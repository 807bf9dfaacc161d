"""The worker process: it reads each file that it is sent, until its pipe closes."""

import contextlib
import os
import signal
import sys
from importlib import import_module

import msgspec

from proxy.core.errors import BadRequest
from proxy.extraction.formats import TEXT_READERS, Extracted, Unreadable
from proxy.extraction.frames import read_frame, write_frame

_MOST_MEMORY = 1 << 30
_MOST_CHARACTERS = 10_000_000
# Office saves a file with a password, and the formats before 2007, in this container.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED_PART = "EncryptedPackage".encode("utf-16-le")


def main() -> None:
    # Ctrl-C reaches the whole process group, and the server may still have requests to finish.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library prints must stay out of the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    _limit_memory()
    with contextlib.suppress(EOFError):
        while True:
            reader, data = read_frame(sys.stdin.buffer).decode(), read_frame(sys.stdin.buffer)
            write_frame(answers, msgspec.msgpack.encode(_read(data, reader)))


def _limit_memory() -> None:
    # Some readers import numpy, which would reserve memory for a thread on every core.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if sys.platform == "linux":
        import resource

        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))


def _read(data: bytes, reader: str) -> Extracted:
    if data.startswith(_COMPOUND_FILE):
        return Extracted(problem="encrypted" if _ENCRYPTED_PART in data else "an old Office format")
    try:
        found: Extracted = import_module(f"proxy.extraction.{reader}").read(data)
    except Unreadable as cause:
        return Extracted(problem=str(cause))
    except BadRequest:
        return Extracted(problem="not plain text")
    except MemoryError:
        return Extracted(problem=f"not read within {_MOST_MEMORY >> 20} MB of memory")
    except ImportError as error:
        return Extracted(problem=f"{error.name} is not installed")
    except Exception:  # A damaged file fails with the error of whichever parser meets it.
        return Extracted(problem="damaged")
    if len(found.text) > _MOST_CHARACTERS:
        return Extracted(pages=found.pages, problem="too much text")
    if not found.text.strip() and not found.problem and reader not in TEXT_READERS:
        return Extracted(pages=found.pages, problem="no text")
    return Extracted(found.text.encode(errors="replace").decode(), found.pages, found.problem)
