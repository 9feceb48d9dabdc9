"""Identifies this process, and tells from the operating system whether another process has died."""

import functools
import hashlib
import os
import re
import secrets
from pathlib import Path

_ID = re.compile(r"([0-9a-f]{12})-([1-9][0-9]{0,8})-([0-9]{1,20})")


def current_id() -> str:
    """Return an id that no other process has or had: `SCOPE-PID-START`. Within one scope, pids are comparable."""
    return _id_of(os.getpid())


def is_dead(process_id: str) -> bool | None:
    """Return whether the process with this id has died, or None if this process cannot see it."""
    parts = _ID.fullmatch(process_id)
    if not parts or not current_id().startswith(parts[1]):
        return None
    if is_pid_unused(process_id):
        return True
    try:
        state, threads, start = _status(parts[2])
    except OSError:  # it has just died, or /proc hides other users' processes
        return is_pid_unused(process_id)
    is_zombie = state in "ZX" and threads <= 1
    return is_zombie or start != parts[3]


def is_pid_unused(process_id: str) -> bool:
    """Return whether no process on this machine has the pid in `process_id`."""
    parts = _ID.fullmatch(process_id)
    if not parts or os.name != "posix":
        return False
    try:
        os.kill(int(parts[2]), 0)  # signal 0 only checks that the process exists
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@functools.cache
def _id_of(pid: int) -> str:
    try:
        if Path("/proc/self").readlink().name != str(pid):
            raise OSError("/proc belongs to another pid namespace")
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        clock = Path("/proc/self/ns/time")  # a time namespace shifts the start times that /proc shows
        namespaces = (
            Path("/proc/self/ns/pid").readlink().name,
            clock.readlink().name if clock.exists() else "",
        )
        scope = hashlib.sha256(repr((boot, namespaces)).encode()).hexdigest()[:12]
        return f"{scope}-{pid}-{_status(str(pid))[2]}"
    except OSError:
        return f"{secrets.token_hex(6)}-{pid}-0"  # a scope that no other process shares


def _status(pid: str) -> tuple[str, int, str]:
    """Return a process's state, its number of threads and its start time."""
    fields = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].decode().split()
    return fields[0], int(fields[17]), fields[19]
