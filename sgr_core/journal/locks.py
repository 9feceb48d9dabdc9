"""File locks that survive when other code in this process opens and closes the same file.

SQLite uses POSIX locks, and a process loses all of those on a file when it closes any descriptor of that file. A tool
that searches the project's folder does just that. Linux also has open file description locks, which belong to one
descriptor, and which conflict with POSIX locks. On other systems the methods here do nothing.
"""

import os
import struct
import sys
import time
import weakref
from pathlib import Path

if sys.platform == "linux":
    import fcntl

SUPPORTED = sys.platform == "linux"
_FLOCK = struct.Struct("hhqqi4x")  # C's `struct flock`: type, whence, start, length and pid
_instances: "weakref.WeakSet[FileLocks]" = weakref.WeakSet()


class FileLocks:
    """Locks on byte ranges of one file. A `length` of 0 reaches to the end. Closing releases them all.

    With `create`, the file is created if needed. Without it, the file is only read, and locks must be shared.
    """

    def __init__(self, path: Path, create: bool = False) -> None:
        self._descriptor: int | None = None
        if SUPPORTED:
            self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT if create else os.O_RDONLY, 0o600)
            _instances.add(self)

    def acquire(self, start: int, length: int = 1, *, shared: bool = False, timeout: float = 0) -> None:
        """Lock a range, or raise `TimeoutError` if others keep it locked for `timeout` seconds."""
        if self._descriptor is None:
            return
        request = _FLOCK.pack(fcntl.F_RDLCK if shared else fcntl.F_WRLCK, os.SEEK_SET, start, length, 0)
        deadline = time.monotonic() + timeout
        while True:
            try:
                fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, request)
                return
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError("the file is locked") from None
                time.sleep(0.001)

    def release(self, start: int = 0, length: int = 0) -> None:
        if self._descriptor is not None:
            request = _FLOCK.pack(fcntl.F_UNLCK, os.SEEK_SET, start, length, 0)
            fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, request)

    def is_locked_by_others(self, start: int, length: int = 1) -> bool:
        if self._descriptor is None:
            return False
        request = _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, start, length, 0)
        kind, *_ = _FLOCK.unpack(fcntl.fcntl(self._descriptor, fcntl.F_OFD_GETLK, request))
        return bool(kind != fcntl.F_UNLCK)

    def close(self) -> None:
        self.release()  # a subprocess that is just starting has a copy of the descriptor
        self._close_descriptor()

    def _close_descriptor(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)

    __del__ = _close_descriptor


def _close_inherited() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent has died."""
    for locks in list(_instances):
        locks._close_descriptor()


if SUPPORTED:
    os.register_at_fork(after_in_child=_close_inherited)
