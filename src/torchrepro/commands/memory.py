"""How much more memory this process can have."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

_GROUPS = Path("/sys/fs/cgroup")


def memory_left() -> int:
    """Go by the machine, the container and `ulimit`, whichever allows the least."""
    process = psutil.Process()
    used = process.memory_info()
    left = [limit - used.rss for limit in (psutil.virtual_memory().total, *_limits_of_groups())]
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                left.append(limit - taken)
    return max(0, int(min(left)))


def _limits_of_groups() -> Iterator[int]:
    """Read the limits of our control group and of those above it, in versions 2 and 1."""
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, place = line.split(":", 2)
            name = "memory.limit_in_bytes" if controller else "memory.max"
            group = Path(place.lstrip("/"))
            for folder in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):  # no limit is written as "max"
                    yield int((_GROUPS / controller / folder / name).read_text())
