"""How much memory a worker's caches may take, and how the process gets it."""

import contextlib
import ctypes
import os
import platform
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_AT_SCALE_ONE = 200 << 20
"""About what all caches take together when they are full."""
_SHARE = 0.25
_LEAST, _MOST = 0.25, 40.0
_ASSUMED = 4 << 30
_M_ARENA_MAX = -8
_REUSED_BLOCK = 4 << 20


def default_scale(workers: int, root: Path = Path("/")) -> float:
    """The `working_memory` at which all workers fill a quarter of the machine or container."""
    memory = min([_physical(), *_container_limits(root)])
    return min(max(memory * _SHARE / workers / _AT_SCALE_ONE, _LEAST), _MOST)


def tune_allocator() -> None:
    """Have glibc use freed memory again. Call it before any thread starts."""
    if platform.libc_ver()[0] != "glibc":
        return
    # Each thread would keep a pool of its own, though only one runs Python at a time.
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # Once it has freed a block of some size, it keeps smaller ones. Otherwise each large body would
    # be fetched from the system, and given back, a page at a time.
    bytes(_REUSED_BLOCK)


def tune_workers_allocator() -> None:
    """The same for processes yet to be started, in which a thread runs before any of our code."""
    os.environ.setdefault("MALLOC_ARENA_MAX", "1")


def _physical() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except AttributeError, ValueError, OSError:  # Windows
        return _ASSUMED


def _container_limits(root: Path) -> Iterator[int]:
    """Those of this process's control group and its ancestors, in both versions of cgroups."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            # A group with no limit has no file, or "max" in it.
            with contextlib.suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
