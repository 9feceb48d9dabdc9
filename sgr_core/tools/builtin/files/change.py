"""Replaces a file atomically, and leaves a trace from which a later process can tell whether it did.

A change writes a temporary file beside its target, then a receipt, and then renames the temporary file.
So it has happened exactly if its receipt exists and its temporary file does not.
"""

import contextlib
import errno
import functools
import hashlib
import os
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from sgr_core.errors import ToolError
from sgr_core.tools.builtin.files.workspace import Workspace, open_folder

LOCK_SECONDS = 30
RECEIPT_DAYS = 30


class Change:
    """One call's change of one file. `key` is the call's idempotency key."""

    def __init__(self, workspace: Workspace, path: Path, key: str) -> None:
        self.workspace, self.path = workspace, path
        name = _digest(f"{key or uuid.uuid4()}:{path}".encode())[:32]
        self._temporary = f".sgr-{name}.tmp"
        project = workspace.fence.project
        self._receipt = project.state_folder / "writes" / name if project.keeps_runs else None

    def current(self) -> bytes | None:
        """Return the file's content, or None if there is no such file."""
        try:
            return self.workspace.read(self.path)
        except FileNotFoundError:
            return None

    def apply(self, transform: Callable[[bytes | None], bytes], make_folders: bool) -> None:
        """Replace the content with what `transform` makes of it. Changes in one folder take turns."""
        with _locked(self.path.parent, self.workspace.root if make_folders else None) as folder:
            status = self._status(folder)
            before = self.workspace.read_in(folder, self.path.name) if status else None
            if status and not status.st_mode & stat.S_IWUSR:
                raise OSError(errno.EACCES, "it is read-only")
            after = transform(before)
            self._undo(folder)
            try:
                self._write_temporary(folder, after, status)
                self._write_receipt(before)
                if _version(self._status(folder)) != _version(status):
                    raise ToolError("another program changed the file meanwhile; read it, and try again")
                os.replace(self._temporary, self.path.name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                self._undo(folder)
                raise
            with contextlib.suppress(OSError):  # some file systems cannot sync a folder
                os.fsync(folder)

    def happened(self, judge: Callable[[bytes | None], bool | None]) -> bool | None:
        """Tell whether an interrupted change was made, or return None if that cannot be told.

        Without a receipt, `judge` tells from the content, since the change may have run on another machine.
        """
        with contextlib.suppress(FileNotFoundError), _locked(self.path.parent) as folder:
            if self._temporary in os.listdir(folder):  # noqa: PTH208 (it is a descriptor)
                self._undo(folder)
                return False
        content = self.current()
        if not (self._receipt and self._receipt.exists()):
            return judge(content)
        if self._receipt.read_text() == _digest(content):
            # The change was reverted, or the temporary file was deleted.
            return judge(content) or None
        return True

    def _status(self, folder: int) -> os.stat_result | None:
        try:
            return os.stat(self.path.name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            return None

    def _write_temporary(self, folder: int, data: bytes, like: os.stat_result | None) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(
            os.open(self._temporary, flags, 0o600 if like else 0o666, dir_fd=folder), "wb"
        ) as file:
            file.write(data)
            file.flush()
            if like:
                with contextlib.suppress(PermissionError):
                    os.fchown(file.fileno(), like.st_uid, like.st_gid)
                os.fchmod(file.fileno(), like.st_mode & 0o777)
            os.fsync(file.fileno())

    def _write_receipt(self, before: bytes | None) -> None:
        if self._receipt:
            with contextlib.suppress(OSError):  # in a read-only project, the content has to tell
                self._receipt.parent.mkdir(parents=True, exist_ok=True)
                _prune(self._receipt.parent, day=int(time.time() / 86400))
                self._receipt.write_text(_digest(before))

    def _undo(self, folder: int) -> None:
        if self._receipt:
            with contextlib.suppress(OSError):
                self._receipt.unlink()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._temporary, dir_fd=folder)


@contextlib.contextmanager
def _locked(path: Path, create_below: Path | None = None) -> Iterator[int]:
    """Open a folder and lock it against other threads and processes. A file's lock would not outlive a rename."""
    import fcntl

    deadline = time.monotonic() + LOCK_SECONDS
    with open_folder(path, create_below) as folder:
        while True:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise ToolError("another program has locked the file's folder") from None
                time.sleep(0.005)
        yield folder


@functools.lru_cache(64)
def _prune(receipts: Path, day: int) -> None:
    """Delete old receipts. The cache makes that happen once a day."""
    for receipt in receipts.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if receipt.stat().st_mtime < (day - RECEIPT_DAYS) * 86400:
                receipt.unlink()


def _version(status: os.stat_result | None) -> tuple[int, int, int] | None:
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None


def _digest(data: bytes | None) -> str:
    return "none" if data is None else hashlib.sha256(data).hexdigest()
