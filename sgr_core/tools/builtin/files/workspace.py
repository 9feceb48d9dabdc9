"""Opens and walks the files in a root, so that no path leads out of it.

A path is first resolved and checked. It is then opened one folder at a time without following links, so a
link that appears between the check and the use makes the call fail.
"""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sgr_core._text import well_formed
from sgr_core.errors import ToolError
from sgr_core.tools.builtin.files.fence import Fence, fold, real_path
from sgr_core.tools.builtin.files.gitignore import GitIgnore

MAX_FILE_BYTES = 20_000_000


class Entry(NamedTuple):
    path: Path
    status: os.stat_result  # of a link itself, not of its target

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)


class Workspace:
    """A root as one tool call sees it."""

    def __init__(self, fence: Fence, use_gitignore: bool) -> None:
        self.fence, self.root = fence, fence.root
        self._gitignore = GitIgnore(self.root, self.read) if use_gitignore else None

    def locate(self, text: str, to_change: bool = False) -> Path:
        """Return the real path for one that a model gave. Raises `ToolError` if it is out of bounds."""
        if "\0" in text:
            raise ToolError("a path cannot hold a NUL character")
        path = real_path(self.root / text)
        if not path.is_relative_to(self.root):
            raise ToolError(f"{text} is outside the root; give a path in it, such as README.md")
        typed = Path(os.path.normpath(self.root / text))
        for each in {path, typed if typed.is_relative_to(self.root) else path}:
            if self.fence.hides(each) or ".git" in map(fold, each.relative_to(self.root).parts):
                raise ToolError(f"{text} is private, and cannot be read or changed")
            if to_change and self.fence.protects(each):
                raise ToolError(f"{text} is part of the agent's own setup, and cannot be changed")
        if self._gitignore and self._gitignore.ignores(path, os.path.isdir(path)):  # noqa: PTH112 (never raises)
            raise ToolError(f"{text} is ignored by .gitignore, so these tools leave it alone")
        return path

    def shown(self, path: Path) -> str:
        """Return the path as the model is told it."""
        return str(well_formed(str(path.relative_to(self.root))))

    def read(self, path: Path) -> bytes:
        with open_folder(path.parent, only_to_pass=True) as folder:
            return self.read_in(folder, path.name)

    def read_in(self, folder: int, name: str) -> bytes:
        """Read a regular file in an open folder."""
        self._check(os.stat(name, dir_fd=folder, follow_symlinks=False))  # opening a device can have effects
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
        with os.fdopen(os.open(name, flags, dir_fd=folder), "rb") as file:
            status = os.fstat(file.fileno())
            self._check(status)
            return file.read(status.st_size)

    def _check(self, status: os.stat_result) -> None:
        if stat.S_ISDIR(status.st_mode):
            raise OSError(errno.EISDIR, "it is a folder")
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "it is not a regular file")
        if self._is_secret(status):
            raise OSError(errno.EACCES, "it is private, and cannot be read or changed")
        if status.st_size > MAX_FILE_BYTES:
            raise OSError(
                errno.EFBIG, f"it has {status.st_size:,} bytes, and the limit is {MAX_FILE_BYTES:,}"
            )

    def _is_secret(self, status: os.stat_result) -> bool:
        return (status.st_dev, status.st_ino) in self.fence.hidden_inodes

    def entries(self, path: Path) -> list[Entry]:
        """Return what a model may see in a folder, sorted by name."""
        found = []
        with open_folder(path) as folder, os.scandir(folder) as items:
            for item in items:
                if fold(item.name) == ".git" or self.fence.hides_entry(str(path), item.name):
                    continue
                with contextlib.suppress(FileNotFoundError):
                    found.append(Entry(path / item.name, item.stat(follow_symlinks=False)))
        return sorted(entry for entry in found if not self._is_left_out(entry))

    def _is_left_out(self, entry: Entry) -> bool:
        if self._is_secret(entry.status):
            return True
        return bool(self._gitignore and self._gitignore.ignores_entry(entry.path, entry.is_folder))

    def walk(self, path: Path) -> Iterator[Entry]:
        """Yield everything under a folder, depth first. Links are not followed."""
        waiting = self.entries(path)[::-1]
        while waiting:
            entry = waiting.pop()
            yield entry
            if entry.is_folder:
                with contextlib.suppress(OSError):
                    waiting += self.entries(entry.path)[::-1]


@contextlib.contextmanager
def open_folder(path: Path, create_below: Path | None = None, only_to_pass: bool = False) -> Iterator[int]:
    """Open a real path without following any link. Missing folders below `create_below` are made.

    With `only_to_pass` it need not be readable, and can be used only to open what is in it.
    """
    passing = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    current = os.open("/", passing)
    try:
        for depth, name in enumerate(path.parts[1:], 1):
            if create_below and depth >= len(create_below.parts):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=current)
            parent, current = current, os.open(name, passing, dir_fd=current)
            os.close(parent)
        parent, current = current, os.open(".", passing if only_to_pass else os.O_RDONLY, dir_fd=current)
        os.close(parent)
        yield current
    finally:
        os.close(current)
