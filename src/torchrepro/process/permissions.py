"""What a confined process may do: which files, sockets and processes are its own."""

import ipaddress
import os
import re
import socket
import stat
import struct
from collections.abc import Iterator, Sequence

import psutil

from torchrepro.core.results.refusals import Refusal
from torchrepro.process import calls, linux, tree
from torchrepro.process.calls import FileChange
from torchrepro.process.changes import Changes

# The C library asks these for names of users and hosts, and CUDA asks its driver's daemons.
_SYSTEM_SOCKETS = re.compile(r"/run/(nscd|systemd/(userdb|resolve))/|/var/lib/sss/|.*/nvidia-")
_NAME_SERVER = 53
_LISTENING = "0A"


class Permissions:
    """Each check gives a Refusal, or None for what is allowed."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.changes = Changes()
        self._folders = folders
        self._bound: set[bytes] = set()

    def check_change(self, change: FileChange) -> Refusal | None:
        for path in filter(None, (change.source, change.path)):
            if not self._is_own(path, change):
                return Refusal(kind="write", what=path)
        self.changes.note(change)
        return None

    def _is_own(self, path: str, change: FileChange) -> bool:
        if any(calls.is_within(path, folder) for folder in self._folders):
            return True
        if calls.is_within(path, str(tree.SHARED_MEMORY)):
            if path == str(tree.SHARED_MEMORY):
                return change.action == "write"  # a file without a name
            top = "/".join(path.split("/")[:4])
            is_left_by_us = self.changes.by_path.get(top) in ("made", "appended")
            return is_left_by_us or not os.path.lexists(top)
        if process := re.match(r"/proc/(\d+)/", path):
            return _is_in_tree(int(process[1]))
        if path.startswith("/memfd:"):
            return True
        is_written = change.action in ("write", "append") and path.startswith("/dev/")
        return is_written and os.path.exists(path) and stat.S_ISCHR(os.stat(path).st_mode)

    def check_bind(self, tid: int, address: bytes) -> Refusal | None:
        if _family(address) != socket.AF_UNIX:
            return None
        if path := _socket_path(tid, address):
            return self.check_change(FileChange("make", path))
        self._bound.add(address)
        return None

    def check_peer(self, tid: int, address: bytes) -> Refusal | None:
        """Another program of this machine is as foreign as another host: it may be a database."""
        family = _family(address)
        if family == socket.AF_UNIX:
            return self._check_local_socket(tid, address)
        if family in (socket.AF_UNSPEC, socket.AF_NETLINK):
            return None
        if family not in (socket.AF_INET, socket.AF_INET6):
            return Refusal(kind="connect", what=f"an address of family {family}")
        port = int.from_bytes(address[2:4], "big")
        host = ipaddress.ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        is_here = host.is_loopback or host.is_unspecified or str(host) in _own_addresses()
        if is_here and not _has_foreign_listener(port):
            return None
        if port == _NAME_SERVER:
            return Refusal(kind="lookup", what="a name server")
        return Refusal(kind="connect", what=f"{host}, port {port}")

    def _check_local_socket(self, tid: int, address: bytes) -> Refusal | None:
        if path := _socket_path(tid, address):
            is_harmless = not os.path.exists(path) or _SYSTEM_SOCKETS.match(path)
            if is_harmless or self._is_own(path, FileChange("make", path)):
                return None
            return Refusal(kind="connect", what=path)
        name = "@" + address[3:].decode(errors="replace")
        if address in self._bound or name not in linux.read_proc(tid, "net/unix").split():
            return None
        return Refusal(kind="connect", what=name)

    def check_signal(self, target: int) -> Refusal | None:
        """`target` is as for kill: a process, 0 for the caller's group, or minus a group."""
        if target > 0:
            is_own = _is_in_tree(target) or not linux.stat_of(target)
        else:
            members = (pid for pid in psutil.pids() if linux.stat_of(pid)[2:3] == [str(-target)])
            is_own = target == 0 or (target != -1 and all(map(_is_in_tree, members)))
        return None if is_own else Refusal(kind="signal", what=f"process {target}")


def _is_in_tree(pid: int) -> bool:
    """The supervisor is a subreaper, so it stays an ancestor of all that an attempt starts."""
    while pid := int(linux.status_of(pid).get("PPid", 0)):
        if pid == os.getpid():
            return True
    return False


def _family(address: bytes) -> int:
    return int(struct.unpack_from("H", address)[0]) if address[1:] else socket.AF_UNSPEC


def _socket_path(tid: int, address: bytes) -> str | None:
    name = os.fsdecode(address[2:].partition(b"\0")[0])
    return calls.resolve(tid, name, follows_links=True) if name else None


def _own_addresses() -> set[str]:
    interfaces = psutil.net_if_addrs().values()
    return {entry.address.partition("%")[0] for entries in interfaces for entry in entries}


def _has_foreign_listener(port: int) -> bool:
    listeners = set(_listeners(port))
    if not listeners:
        return False
    held = {link for pid in tree.descendants(()) for link in linux.open_files(pid)}
    return bool((listeners - held) & set(_listeners(port)))  # one of ours may have just closed


def _listeners(port: int) -> Iterator[str]:
    for table in ("tcp", "tcp6", "udp", "udp6"):
        for row in map(str.split, linux.read_proc(os.getpid(), f"net/{table}").splitlines()[1:]):
            is_open = row[3] == _LISTENING or table.startswith("udp")
            if is_open and row[1].endswith(f":{port:04X}"):
                yield f"socket:[{row[9]}]"
