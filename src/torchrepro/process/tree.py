"""The processes of one attempt, and what they leave behind.

The supervisor is a subreaper, so whatever an attempt starts stays among its descendants.
"""

import contextlib
import os
import re
import shutil
import signal
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import psutil

from torchrepro.process import linux

SHARED_MEMORY = Path("/dev/shm")
_KILL_LIMIT = 20  # seconds; a process stuck in a driver cannot be killed at all


def descendants(spared: Collection[int]) -> list[int]:
    if _is_childless(spared):  # reading all of /proc is slow, and most attempts leave no child
        return []
    return [one.pid for one in psutil.Process().children(recursive=True) if one.pid not in spared]


def _is_childless(spared: Collection[int]) -> bool:
    if spared:
        # Ours are read last, since an orphan moves to us. A kernel may list none at all.
        parents = (*spared, os.getpid())
        listed = "".join(linux.read_proc(pid, f"task/{pid}/children") for pid in parents)
        return set(map(int, listed.split())) == set(spared)
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT | linux.WAIT_ALL)
    except ChildProcessError:
        return True
    return False


def ancestors(pid: int, parents: Mapping[int, int]) -> Iterator[int]:
    """Nearest first. Ids that were used again may form a loop."""
    seen = {pid}
    while (pid := parents.get(pid, 0)) and pid not in seen:
        seen.add(pid)
        yield pid


def is_running(pid: int) -> bool:
    status = linux.status_of(pid)
    is_zombie = status.get("State", "Z")[0] in "ZX"
    return not is_zombie or int(status.get("Threads", 0)) > 1


def uses_more_than(pids: Collection[int], limit: int) -> bool:
    """Mapped files do not count, since the kernel can drop their pages at any time.

    Forks share pages, which only the slower proportional count sees.
    """
    if _memory(pids, "status", "RssAnon|RssShmem") <= limit:
        return False
    # Before Linux 5.3 there is no proportional count by kind.
    proportional = _memory(pids, "smaps_rollup", "Pss_Anon|Pss_Shmem")
    return (proportional or _memory(pids, "smaps_rollup", "Pss")) > limit


def heaviest(pids: Collection[int]) -> int | None:
    return max(pids, key=lambda pid: _memory([pid], "status", "RssAnon"), default=None)


def _memory(pids: Collection[int], file: str, fields: str) -> int:
    texts = "".join(linux.read_proc(pid, file) for pid in pids)
    return 1024 * sum(map(int, re.findall(rf"(?m)^(?:{fields}):\s*(\d+) kB", texts)))


def end_all(spared: Collection[int]) -> set[int]:
    """Kill and reap until nothing is left, however fast it forks. Returns who was there."""
    ended: set[int] = set()
    deadline = time.monotonic() + _KILL_LIMIT
    while (left := descendants(spared)) and time.monotonic() < deadline:
        for pid in left:
            linux.signal_process(pid, signal.SIGKILL)
        ended.update(left)
        time.sleep(0.002)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG | linux.WAIT_ALL)[0]:
                pass
    return ended


def shared_memory_names() -> set[str]:
    return set(os.listdir(SHARED_MEMORY)) if SHARED_MEMORY.is_dir() else set()


def remove_shared_memory(before: set[str], pids: set[int], created: set[str]) -> None:
    """Being new is not enough, since other programs write there too.

    A file must also carry the id of one of our processes, or have been seen being created.
    """
    for name in shared_memory_names() - before:
        path = SHARED_MEMORY / name
        # torch_PID_RANDOM_COUNTER: the first number is the owner, a later one may be anything.
        number = re.search(r"(?<![0-9A-Za-z])[0-9]+(?![0-9A-Za-z])", name)
        if str(path) in created or (number and int(number[0]) in pids):
            remove(path)


def remove(path: Path) -> None:
    """Also where a script took away its own permissions."""
    with contextlib.suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            return
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
    shutil.rmtree(path, ignore_errors=True)
