"""Finds, before each command, the paths that the sandbox must hide or make read-only."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from sgr_core.tools.builtin.files.fence import Fence, fold, real_path

# The parts of a repository that make git run a program, or that lead it to other such parts.
_GIT_CONTROLS = ("config", "config.worktree", "commondir", "hooks", "modules", "worktrees")


class Survey:
    """The fence's rules, applied to the files that exist now in the root and in `other_folders`."""

    def __init__(self, fence: Fence, other_folders: Iterable[Path]) -> None:
        self._fence = fence
        self.hidden: set[Path] = set()
        self.read_only: set[Path] = set()
        self.watched: dict[Path, str | None] = {}  # a mount cannot cover a missing path or a link
        for folder in filter(self._is_in_root, fence.private_folders):
            # It must exist to be hidden, and a run may write to it at any time.
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
        for folder in (fence.root, *other_folders):
            self._scan(folder)
        self._hide_project_files()
        for path in fence.protected:
            self._protect(path)

    def _is_in_root(self, path: Path) -> bool:
        return path != self._fence.root and path.is_relative_to(self._fence.root)

    def _hide_project_files(self) -> None:
        """They may be outside the root and still in sight, as under /usr/src/app."""
        fence, journal = self._fence, self._fence.project.journal
        self.hidden.update(path for path in fence.hidden if os.path.exists(path) and not path.is_symlink())  # noqa: PTH110
        for folder in {fence.project.folder, journal.parent if journal else fence.project.folder}:
            with contextlib.suppress(OSError):
                own = [path for path in folder.iterdir() if fence.hides_entry(str(folder), path.name)]
                self.hidden.update(path for path in own if not path.is_symlink())
        for path in fence.project.secrets:
            self._protect(real_path(path.parent) / path.name)

    def _scan(self, top: Path) -> None:
        inodes = {inode for _, inode in self._fence.hidden_inodes}
        folders = [str(top)]
        while folders:
            folder = folders.pop()
            try:
                with os.scandir(folder) as entries:
                    folders += [entry.path for entry in entries if self._visit(folder, entry, inodes)]
            except PermissionError:  # a command could make it readable, and find a secret in it
                self.hidden.add(Path(folder))
            except (FileNotFoundError, NotADirectoryError):
                continue

    def _visit(self, folder: str, entry: os.DirEntry[str], inodes: set[int]) -> bool:
        """Note what an entry needs. Returns whether it is a folder to scan."""
        if self._fence.hides_entry(folder, entry.name):
            if not entry.is_symlink():
                self.hidden.add(Path(entry.path))
            elif self._is_in_root(target := real_path(entry.path)) and os.path.isfile(target):  # noqa: PTH113
                self.hidden.add(target)
        elif fold(entry.name) == ".git":
            self._protect_repository(Path(entry.path))
        elif entry.is_dir(follow_symlinks=False):
            return True
        elif entry.is_file(follow_symlinks=False):
            if entry.inode() in inodes and (entry.stat().st_dev, entry.inode()) in self._fence.hidden_inodes:
                self.hidden.add(Path(entry.path))
        elif not entry.is_symlink():  # a socket or a FIFO leads to a process outside
            self.hidden.add(Path(entry.path))
        return False

    def _protect_repository(self, git: Path) -> None:
        if git.is_symlink() or not git.is_dir():
            self._protect(git)
            return
        for name in _GIT_CONTROLS:
            self._protect(git / name)
        self.hidden.update(path for path in git.iterdir() if path.is_socket())

    def _protect(self, path: Path) -> None:
        if not self._is_in_root(path):
            return
        if path.is_symlink():
            self.watched[path] = str(path.readlink())
            if (target := real_path(path)).exists():
                self._protect(target)
        elif path.exists():
            self.read_only.add(path)
        elif path.parent.is_dir():
            self.watched[path] = None
