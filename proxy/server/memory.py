"""How much memory a worker's caches may take."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_AT_SCALE_ONE = 200 << 20
"""About what all caches take together when they are full."""
_SHARE = 0.25
_LEAST, _MOST = 0.25, 10.0
_ASSUMED = 4 << 30


def default_scale(workers: int, root: Path = Path("/")) -> float:
    """The `working_memory` at which all workers fill a quarter of the machine or container."""
    memory = min([_physical(), *_container_limits(root)])
    return min(max(memory * _SHARE / workers / _AT_SCALE_ONE, _LEAST), _MOST)


def _physical() -> int:
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError, OSError):  # Windows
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
